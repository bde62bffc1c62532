/* Whether a pair's model rests on distinctive matches, and not on a repeated structure alone.
 *
 * Two facades with equal windows give hundreds of matches that have support and fit a model. But each of
 * those has a twin that is nearly as near in its descriptor, and most of the supported matches disagree with
 * the model, having chosen other windows. So a match is evidence only as far as it has no twin, and the
 * evidence must outweigh the matches that the model leaves out. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_EVIDENCE_H
#define LATCHPIPE_MATCH_VERIFICATION_EVIDENCE_H

#include "match/verification/verifier.h"

/* Any 7 seeds fit a fundamental matrix, so they show nothing. */
enum { LP_LEAST_SEEDS = 8 };

/* The evidence of a match that certainly has no twin. */
enum { LP_FULL_EVIDENCE = 60 };

LP_SHARED int lp_evidence_of(latchpipe_match match, int bits) {
    /* Among thousands of unrelated keypoints the nearest is about 170 of 512 bits away, and a twin under 140.
     */
    const int twin_distance = 140;
    int next = lp_min(match.next_distance, bits) * 512 / bits, distance = match.distance * 512 / bits;
    /* A match that is several times nearer than the twin is told from it all the same. */
    int evidence = lp_max(next - twin_distance, next - 3 * distance);
    return lp_clamp(evidence, 0, LP_FULL_EVIDENCE);
}

LP_SHARED bool lp_is_enough_evidence(int evidence, int lost_seeds) {
    const int least = 90, against_each = 2;
    return evidence > least + against_each * lost_seeds;
}

/* Takes the present matches as the seeds. Returns false if no model could make enough of them. */
LP_TEAM bool lp_keep_seeds(lp_verifier *verifier) {
    int evidence = 0;
    verifier->seed_count = verifier->count;
    LP_FOR_EACH(i, verifier->count) {
        verifier->seeds[i] = verifier->matches[i];
        evidence += lp_evidence_of(verifier->matches[i], verifier->task->bits);
    }
    return lp_is_enough_evidence(lp_team_sum(evidence), 0) && verifier->count >= LP_LEAST_SEEDS;
}

/* Leaves only the seeds without a twin to grow from, if there are enough. Growth then gives each window its
 * right partner. */
LP_TEAM void lp_keep_unique(lp_verifier *verifier) {
    const int least_evidence = LP_FULL_EVIDENCE / 4;
    int unique = 0;
    LP_FOR_EACH(i, verifier->count) {
        verifier->keep[i] = lp_evidence_of(verifier->matches[i], verifier->task->bits) >= least_evidence;
        unique += verifier->keep[i];
    }
    if (lp_team_sum(unique) >= LP_LEAST_INLIERS)
        lp_drop_matches(verifier);
}

/* Whether the seeds that are still among the matches are enough. */
LP_TEAM bool lp_seeds_confirm(const lp_verifier *verifier) {
    const latchpipe_match *matches = verifier->matches;
    int evidence = 0, lost_seeds = 0;
    LP_FOR_EACH(i, verifier->seed_count) {
        latchpipe_match seed = verifier->seeds[i];
        int low = 0;
        for (int high = verifier->count - 1; low < high;) {
            int middle = (low + high) / 2;
            if (matches[middle].first < seed.first)
                low = middle + 1;
            else
                high = middle;
        }
        bool stayed = matches[low].first == seed.first && matches[low].second == seed.second;
        evidence += stayed ? lp_evidence_of(seed, verifier->task->bits) : 0;
        lost_seeds += !stayed;
    }
    evidence = lp_team_sum(evidence);
    lost_seeds = lp_team_sum(lost_seeds);
    return verifier->seed_count - lost_seeds >= LP_LEAST_SEEDS && lp_is_enough_evidence(evidence, lost_seeds);
}

#endif
