/* A box is a size, a type and contents. The boxes meta/iprp/ipco and meta/iprp/ipma hold a list of
 * properties, and for each item the numbers of its properties, in the order in which they apply. */
#include "io/image/formats/heif_boxes.h"

#include "io/image/formats/formats.h"

#include <math.h>

enum { VERSION_AND_FLAGS = 4 }; /* bytes at the start of some boxes */

typedef struct box {
    lp_span type, contents;
} box;

/* Takes the first box off `rest`. Its type is empty if there is no whole one, and `rest` then stays. */
static box take_box(lp_span *rest) {
    uint64_t size = lp_big_endian(*rest, 0, 4), header = size == 1 ? 16 : 8;
    if (size <= 1)
        size = size == 1 ? lp_big_endian(*rest, 8, 8) : rest->size;
    if (size < header || size > rest->size)
        return (box){0};
    box taken = {lp_span_part(*rest, 4, 4), lp_span_part(*rest, header, size - header)};
    *rest = lp_span_from(*rest, size);
    return taken;
}

static lp_span find_box(lp_span boxes, const char *type) {
    for (box next; (next = take_box(&boxes)).type.size;)
        if (lp_span_has(next.type, 0, type, 4))
            return next.contents;
    return (lp_span){0};
}

static bool has_brand(lp_span file, const char *brands) {
    lp_span listed = find_box(file, "ftyp");
    for (size_t at = 0; at < listed.size; at += 4)
        for (const char *brand = brands; *brand; brand += strspn(brand + 4, " ") + 4)
            if (lp_span_has(listed, at, brand, 4))
                return true;
    return false;
}

/* A file with the brand of a sequence is a still only if it is seen to its end and has no tracks. */
bool lp_is_heif(lp_span file) {
    if (!LP_HAS_AT(file, 4, "ftyp") || !has_brand(file, "mif1 heic heix avif"))
        return false;
    if (!has_brand(file, "msf1 hevc hevx avis"))
        return true;
    for (box next; (next = take_box(&file)).type.size;)
        if (LP_HAS_AT(next.type, 0, "moov"))
            return false;
    return file.size == 0;
}

/* The view as the properties so far have made it. */
typedef struct transform {
    int start[2], size[2]; /* along the stored x and y */
    bool mirrored[2];      /* the same axes */
    bool transposed;
} transform;

/* `axis` is 0 for left and right as the picture is shown so far, and 1 for top and bottom. */
static void mirror(transform *view, int axis) {
    view->mirrored[axis ^ view->transposed] ^= true;
}

static double fraction_at(lp_span contents, size_t at) {
    double denominator = (double)lp_big_endian(contents, at + 4, 4);
    return denominator > 0 ? (int32_t)lp_big_endian(contents, at, 4) / denominator : 0;
}

/* A clean aperture is a width, a height, and the offsets of its centre from the picture's. */
static void crop(transform *view, lp_span aperture) {
    for (size_t shown = 0; shown < 2; shown++) {
        size_t axis = shown ^ view->transposed;
        double size = round(fraction_at(aperture, 8 * shown)), whole = view->size[axis];
        double start = floor(fraction_at(aperture, 16 + 8 * shown) + (whole - size) / 2);
        int first = (int)fmin(fmax(start, 0), whole), end = (int)fmin(fmax(start + size, first), whole);
        view->start[axis] += view->mirrored[axis] ? view->size[axis] - end : first;
        view->size[axis] = end - first;
    }
}

static void apply(transform *view, lp_span properties, uint64_t number) {
    box property = {0};
    while (number-- > 0)
        property = take_box(&properties);
    uint64_t setting = lp_big_endian(property.contents, 0, 1);
    if (LP_HAS_AT(property.type, 0, "clap"))
        crop(view, property.contents);
    if (LP_HAS_AT(property.type, 0, "imir"))
        mirror(view, setting & 1 ? 0 : 1);
    if (LP_HAS_AT(property.type, 0, "irot")) {
        for (uint64_t quarter = 0; quarter < (setting & 3); quarter++) { /* anticlockwise */
            mirror(view, 0);
            view->transposed ^= true;
        }
    }
}

/* An entry of an ipma box is an item, a count, and that many property numbers, whose top bit is a flag.
 * Returns whether the box has the item. */
static bool apply_associated(transform *view, lp_span associations, lp_span properties, uint32_t item) {
    size_t item_size = lp_big_endian(associations, 0, 1) ? 4 : 2;
    size_t number_size = lp_big_endian(associations, 3, 1) & 1 ? 2 : 1;
    for (size_t at = VERSION_AND_FLAGS + 4, count = 0; at < associations.size; at += count * number_size) {
        bool wanted = lp_big_endian(associations, at, item_size) == item;
        count = lp_big_endian(associations, at + item_size, 1);
        at += item_size + 1;
        for (size_t i = 0; wanted && i < count; i++)
            apply(view, properties,
                  lp_big_endian(associations, at + i * number_size, number_size) &
                      (number_size == 1 ? 0x7F : 0x7FFF));
        if (wanted)
            return true;
    }
    return false;
}

lp_heif_view lp_heif_view_of(lp_span file, uint32_t item, int width, int height) {
    lp_span boxes = find_box(lp_span_from(find_box(file, "meta"), VERSION_AND_FLAGS), "iprp");
    lp_span properties = find_box(boxes, "ipco");
    transform view = {.size = {width, height}};
    for (box next; (next = take_box(&boxes)).type.size;)
        if (LP_HAS_AT(next.type, 0, "ipma") && apply_associated(&view, next.contents, properties, item))
            break;
    int code = 1;
    while (lp_turn_of(code).mirror_x != view.mirrored[0] || lp_turn_of(code).mirror_y != view.mirrored[1] ||
           lp_turn_of(code).transpose != view.transposed)
        code++;
    return (lp_heif_view){view.start[0], view.start[1], view.size[1] ? view.size[0] : 0, view.size[1], code};
}
