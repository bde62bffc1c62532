/* latchpipe in the place of a SLAM system's ORB extractor. docs/slam-systems.md says what to change.
 *
 * It needs C++11, and OpenCV's core and imgproc, which the library itself does not use. A failure throws
 * std::runtime_error. One thread at a time may use an extractor, so each camera has its own. */
#ifndef LATCHPIPE_SLAM_HPP
#define LATCHPIPE_SLAM_HPP

#include "levels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace latchpipe {

/* A frame at each level's scale. Only stereo matching reads it, so levels above 0 are made at first use. */
class Pyramid {
  public:
    void reset(const cv::Mat &image, const std::vector<float> &level_scales) {
        scales = level_scales;
        levels.assign(1, image.clone());
    }

    operator const std::vector<cv::Mat> &() {
        while (levels.size() < scales.size()) {
            const float scale = scales[levels.size()];
            const cv::Size size(std::max(cvRound(levels[0].cols / scale), 1),
                                std::max(cvRound(levels[0].rows / scale), 1));
            cv::Mat smaller;
            cv::resize(levels.back(), smaller, size);
            levels.push_back(smaller);
        }
        return levels;
    }

    const cv::Mat &operator[](size_t level) {
        return static_cast<const std::vector<cv::Mat> &>(*this).at(level);
    }

    size_t size() const {
        return scales.size();
    }

  private:
    std::vector<float> scales;
    std::vector<cv::Mat> levels;
};

/* Its public names are those that ORB-SLAM calls. */
class SlamExtractor {
  public:
    enum { DESCRIPTOR_BYTES = 32 };

    /* The last two arguments are ORB's thresholds for FAST, which have no counterpart. */
    SlamExtractor(int max_keypoints, float scale_factor, int levels, int = 0, int = 0)
        : SlamExtractor(default_settings(max_keypoints), scale_factor, levels) {
    }

    /* For a choice of device, arrangement, or upright features. `bits` is taken as 256, and `mask` must be
     * NULL. */
    SlamExtractor(const latchpipe_settings &wanted, float scale_factor, int levels)
        : settings(wanted), arrangement(wanted.arrangement ? wanted.arrangement : ""), factor(scale_factor) {
        if (settings.mask)
            throw std::runtime_error("latchpipe: give the mask with each image");
        check(latchpipe_check_settings(&settings, nullptr, &error));
        check(latchpipe_assign_levels(nullptr, 0, 1, 1, settings.max_size, factor, levels, &error));
        open_for(cv::Size(1, 1));
        scales.assign(1, 1);
        for (int level = 1; level < levels; level++)
            scales.push_back(scales.back() * factor);
    }

    /* `image` is 8-bit grey. `mask` is empty, or 8-bit grey and black where no keypoints are wanted.
     *
     * Keypoints whose x is outside `lapping_area`, the first and last column that two fisheye cameras share,
     * come first, and their number is returned. An empty image gives no keypoints, and -1. */
    int operator()(cv::InputArray image, cv::InputArray mask, std::vector<cv::KeyPoint> &keypoints,
                   cv::OutputArray descriptors, const std::vector<int> &lapping_area = {}) {
        keypoints.clear();
        if (image.empty()) {
            descriptors.release();
            mvImagePyramid = Pyramid();
            return -1;
        }
        const latchpipe_features features = extract(image.getMat(), mask.getMat());
        std::vector<int> rows;
        for (int row = 0; row < features.count; row++)
            if (is_clear_of_border(found[row], features))
                rows.push_back(row);
        const auto first_shared = std::stable_partition(rows.begin(), rows.end(), [&](int row) {
            return lapping_area.empty() || found[row].x < lapping_area[0] ||
                   found[row].x > lapping_area.at(1);
        });

        /* A rectified stereo matcher measures the disparity of the nearest pixel on a keypoint's level, and
         * takes it for the keypoint's, so x is rounded to that pixel. ORB-SLAM3 gives a lapping area to
         * monocular and fisheye cameras, which keep their sub-pixel x. */
        const bool may_be_rectified = lapping_area.empty() || lapping_area[0] == lapping_area.at(1);
        descriptors.create(static_cast<int>(rows.size()), DESCRIPTOR_BYTES, CV_8U);
        cv::Mat bytes = descriptors.getMat();
        for (int row : rows) {
            std::memcpy(bytes.ptr(static_cast<int>(keypoints.size())),
                        features.descriptors + row * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES);
            const latchpipe_keypoint &point = found[row];
            const float scale = scales[point.octave];
            const float x = may_be_rectified ? std::round(point.x / scale) * scale : point.x;
            keypoints.emplace_back(x, point.y, point.size, point.angle, point.response, point.octave);
        }
        return static_cast<int>(first_shared - rows.begin());
    }

    int GetLevels() const {
        return static_cast<int>(scales.size());
    }
    float GetScaleFactor() const {
        return factor;
    }
    std::vector<float> GetScaleFactors() const {
        return scales;
    }
    std::vector<float> GetInverseScaleFactors() const {
        return powers_of_scales(-1);
    }
    std::vector<float> GetScaleSigmaSquares() const {
        return powers_of_scales(2);
    }
    std::vector<float> GetInverseScaleSigmaSquares() const {
        return powers_of_scales(-2);
    }

    Pyramid mvImagePyramid; /* of the last image */

  private:
    /* In pixels of a keypoint's level. ORB keeps this far from the border, and stereo matchers count on it
     * when they slide a patch about a keypoint. */
    enum { BORDER = 19 };

    /* A frame gets at most one keypoint per PIXELS_PER_KEYPOINT, unless that is fewer than MIN_BUDGET.
     * ORB-SLAM asks for five times its budget to start a map. That would take every peak, even those that
     * slide along the stripes of a fine texture, and they can outvote the rest. */
    enum { PIXELS_PER_KEYPOINT = 256, MIN_BUDGET = 1200 };

    static latchpipe_settings default_settings(int max_keypoints) {
        latchpipe_settings defaults;
        latchpipe_default_settings(&defaults);
        defaults.max_keypoints = max_keypoints;
        return defaults;
    }

    static latchpipe_image view_of(const cv::Mat &grey, const char *name) {
        if (grey.type() != CV_8UC1 || grey.dims > 2)
            throw std::runtime_error(std::string("latchpipe: the ") + name + " must be 8-bit grey");
        latchpipe_image image = {};
        image.pixels = grey.data;
        image.width = grey.cols;
        image.height = grey.rows;
        image.stride = grey.step[0];
        return image;
    }

    void check(latchpipe_status status) const {
        if (status != LATCHPIPE_OK)
            throw std::runtime_error(std::string("latchpipe: ") + error.message);
    }

    /* Opens an extractor with the budget for frames of this size, unless the present one has it. */
    void open_for(cv::Size frame) {
        const double longer = std::max(frame.width, frame.height);
        const double shrink = settings.max_size ? std::min(settings.max_size / longer, 1.0) : 1;
        const int room =
            cvRound(shrink * shrink * frame.width * frame.height / static_cast<int>(PIXELS_PER_KEYPOINT));
        latchpipe_settings chosen = settings;
        chosen.max_keypoints = std::min(settings.max_keypoints, std::max<int>(room, MIN_BUDGET));
        if (chosen.max_keypoints == budget)
            return;
        chosen.bits = 8 * DESCRIPTOR_BYTES;
        chosen.arrangement = arrangement.empty() ? nullptr : arrangement.c_str();
        latchpipe_extractor *opened = nullptr;
        check(latchpipe_extractor_open(&chosen, &opened, &error));
        extractor.reset(opened);
        budget = chosen.max_keypoints;
    }

    /* Also fills `found` and the pyramid. */
    latchpipe_features extract(const cv::Mat &image, const cv::Mat &mask) {
        latchpipe_image frame = view_of(image, "image"), frame_mask;
        if (!mask.empty()) {
            frame_mask = view_of(mask, "mask");
            frame.mask = &frame_mask;
        }
        open_for(image.size());
        latchpipe_features features;
        check(latchpipe_extractor_extract(extractor.get(), &frame, &features, &error));
        found.assign(features.keypoints, features.keypoints + features.count);
        check(latchpipe_assign_levels(found.data(), features.count, features.width, features.height,
                                      settings.max_size, factor, GetLevels(), &error));
        mvImagePyramid.reset(image, scales);
        return features;
    }

    bool is_clear_of_border(const latchpipe_keypoint &point, const latchpipe_features &frame) const {
        const float distance =
            std::min({point.x, point.y, frame.width - 1 - point.x, frame.height - 1 - point.y});
        return distance >= static_cast<float>(BORDER) * scales[point.octave];
    }

    std::vector<float> powers_of_scales(float exponent) const {
        std::vector<float> powers = scales;
        for (float &power : powers)
            power = std::pow(power, exponent);
        return powers;
    }

    std::unique_ptr<latchpipe_extractor, void (*)(latchpipe_extractor *)> extractor{
        nullptr, latchpipe_extractor_close};
    int budget = 0; /* that of `extractor` */
    latchpipe_settings settings;
    std::string arrangement; /* the text of settings.arrangement, which the caller may free */
    float factor;
    std::vector<float> scales;             /* each level's, from 1 */
    std::vector<latchpipe_keypoint> found; /* the last image's keypoints, with levels for octaves */
    latchpipe_error error = {};
};

} // namespace latchpipe

#endif
