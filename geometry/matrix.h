/* Vectors and matrices of size 3. Models are kept in doubles, and applied to points in floats. */
#ifndef LATCHPIPE_GEOMETRY_MATRIX_H
#define LATCHPIPE_GEOMETRY_MATRIX_H

#include "common/team.h"
#include "detect/arithmetic.h"

typedef struct lp_vector {
    double at[3];
} lp_vector;

typedef struct lp_matrix {
    double at[9]; /* row by row */
} lp_matrix;

LP_SHARED lp_vector lp_vector_of(double x, double y, double z) {
    lp_vector vector = {{x, y, z}};
    return vector;
}

/* a x + b y */
LP_SHARED lp_vector lp_blend(double a, lp_vector x, double b, lp_vector y) {
    return lp_vector_of(a * x.at[0] + b * y.at[0], a * x.at[1] + b * y.at[1], a * x.at[2] + b * y.at[2]);
}

LP_SHARED double lp_vector_dot(lp_vector a, lp_vector b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

LP_SHARED lp_vector lp_cross(lp_vector a, lp_vector b) {
    return lp_vector_of(a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                        a.at[0] * b.at[1] - a.at[1] * b.at[0]);
}

/* Zero stays zero. */
LP_SHARED lp_vector lp_unit(lp_vector vector) {
    double length = sqrt(lp_vector_dot(vector, vector));
    return lp_blend(length > 0 ? 1 / length : 0, vector, 0, vector);
}

LP_SHARED lp_vector lp_row(const lp_matrix *m, int row) {
    return lp_vector_of(m->at[3 * row], m->at[3 * row + 1], m->at[3 * row + 2]);
}

LP_SHARED lp_vector lp_apply(const lp_matrix *m, lp_vector vector) {
    return lp_vector_of(lp_vector_dot(lp_row(m, 0), vector), lp_vector_dot(lp_row(m, 1), vector),
                        lp_vector_dot(lp_row(m, 2), vector));
}

LP_SHARED lp_matrix lp_diagonal(double x, double y, double z) {
    lp_matrix m = {{x, 0, 0, 0, y, 0, 0, 0, z}};
    return m;
}

/* The matrix that takes the cross product with `v`. */
LP_SHARED lp_matrix lp_skew(lp_vector v) {
    lp_matrix m = {{0, -v.at[2], v.at[1], v.at[2], 0, -v.at[0], -v.at[1], v.at[0], 0}};
    return m;
}

LP_SHARED lp_matrix lp_transpose(lp_matrix m) {
    lp_matrix result = {{m.at[0], m.at[3], m.at[6], m.at[1], m.at[4], m.at[7], m.at[2], m.at[5], m.at[8]}};
    return result;
}

/* a + weight b */
LP_SHARED lp_matrix lp_plus(lp_matrix a, double weight, lp_matrix b) {
    for (int i = 0; i < 9; i++)
        a.at[i] += weight * b.at[i];
    return a;
}

LP_SHARED lp_matrix lp_scaled(lp_matrix m, double factor) {
    return lp_plus(lp_diagonal(0, 0, 0), factor, m);
}

/* a b' */
LP_SHARED lp_matrix lp_outer(lp_vector a, lp_vector b) {
    lp_matrix m;
    for (int i = 0; i < 9; i++)
        m.at[i] = a.at[i / 3] * b.at[i % 3];
    return m;
}

LP_SOLO lp_matrix lp_product(lp_matrix a, lp_matrix b) {
    lp_matrix m;
    for (int row = 0; row < 9; row += 3)
        for (int i = 0; i < 3; i++)
            m.at[row + i] = a.at[row] * b.at[i] + a.at[row + 1] * b.at[3 + i] + a.at[row + 2] * b.at[6 + i];
    return m;
}

/* The sum of the products of the entries. */
LP_SHARED double lp_inner(const lp_matrix *a, const lp_matrix *b) {
    double sum = 0;
    for (int i = 0; i < 9; i++)
        sum += a->at[i] * b->at[i];
    return sum;
}

/* Scales the entries so that their squares add up to 1. Zero stays zero. */
LP_SOLO lp_matrix lp_normalized(lp_matrix m) {
    double norm = sqrt(lp_inner(&m, &m));
    return lp_scaled(m, norm > 0 ? 1 / norm : 0);
}

LP_SOLO lp_matrix lp_inverse(lp_matrix m) {
    lp_matrix adjugate;
    for (int column = 0; column < 3; column++) {
        lp_vector minors = lp_cross(lp_row(&m, (column + 1) % 3), lp_row(&m, (column + 2) % 3));
        for (int row = 0; row < 3; row++)
            adjugate.at[3 * row + column] = minors.at[row];
    }
    return lp_scaled(adjugate, 1 / lp_vector_dot(lp_row(&m, 0), lp_cross(lp_row(&m, 1), lp_row(&m, 2))));
}

/* Cayley's stand-in for the exponential of a small matrix. That of a skew one is exactly a rotation. */
LP_SOLO lp_matrix lp_cayley(lp_matrix m) {
    return lp_product(lp_inverse(lp_plus(lp_diagonal(1, 1, 1), -0.5, m)),
                      lp_plus(lp_diagonal(1, 1, 1), 0.5, m));
}

/* A matrix of rank 2 or 3 as the sum of values[i] u[i] v[i]', the largest first. Both bases are right-handed,
 * so the last value has the determinant's sign. */
typedef struct lp_svd {
    lp_vector u[3], v[3];
    double values[3];
} lp_svd;

/* Jacobi's one-sided method: turns pairs of the v until their images are orthogonal. */
LP_SOLO lp_svd lp_decompose(lp_matrix m) {
    const int sweeps = 6;
    lp_svd svd;
    for (int i = 0; i < 3; i++) {
        svd.v[i] = lp_vector_of(i == 0, i == 1, i == 2);
        svd.u[i] = lp_apply(&m, svd.v[i]);
    }
    for (int step = 0; step < 3 * sweeps; step++) {
        int i = step % 3 == 2, j = step % 3 ? 2 : 1;
        double gap = lp_vector_dot(svd.u[i], svd.u[i]) - lp_vector_dot(svd.u[j], svd.u[j]);
        double shared = 2 * lp_vector_dot(svd.u[i], svd.u[j]), radius = sqrt(gap * gap + shared * shared);
        if (!(radius > 0))
            continue;
        /* Of the two turns that do it, this one leaves the longer image first. */
        lp_vector turn =
            lp_unit(gap > 0 ? lp_vector_of(radius + gap, shared, 0) : lp_vector_of(shared, radius - gap, 0));
        lp_vector *bases[2] = {svd.u, svd.v};
        for (int side = 0; side < 2; side++) {
            lp_vector a = bases[side][i], b = bases[side][j];
            bases[side][i] = lp_blend(turn.at[0], a, turn.at[1], b);
            bases[side][j] = lp_blend(turn.at[0], b, -turn.at[1], a);
        }
    }
    svd.u[0] = lp_unit(svd.u[0]);
    svd.u[1] = lp_unit(svd.u[1]);
    svd.u[2] = lp_cross(svd.u[0], svd.u[1]);
    for (int i = 0; i < 3; i++)
        svd.values[i] = lp_vector_dot(svd.u[i], lp_apply(&m, svd.v[i]));
    return svd;
}

/* The matrix with the same bases and other singular values. */
LP_SOLO lp_matrix lp_compose(const lp_svd *svd, double first, double second, double third) {
    lp_matrix m = lp_scaled(lp_outer(svd->u[0], svd->v[0]), first);
    m = lp_plus(m, second, lp_outer(svd->u[1], svd->v[1]));
    return lp_plus(m, third, lp_outer(svd->u[2], svd->v[2]));
}

#endif
