#include "pipeline/job/device_summary.h"

#include <libavutil/avstring.h>

static void describe_devices(const lp_device_summary *usage, char *text, size_t size) {
    *text = 0;
    if (usage->gpus > 1)
        av_strlcatf(text, size, "%d x ", usage->gpus);
    av_strlcatf(text, size, "%s%s%s", usage->gpu, *usage->gpu && *usage->cpu ? " and " : "",
                *usage->gpu || *usage->cpu ? usage->cpu : "no device");
}

static void describe_decoders(const lp_device_summary *usage, const char *decoded, char *text, size_t size) {
    int sessions = usage->sessions, cpu_decoders = usage->cpu_decoders;
    *text = 0;
    if (decoded)
        av_strlcatf(text, size, "%s on ", decoded);
    if (sessions > 0)
        av_strlcatf(text, size, "%d NVDEC session%s%s", sessions, sessions == 1 ? "" : "s",
                    cpu_decoders ? " and " : "");
    if (cpu_decoders > 0 || sessions == 0)
        av_strlcatf(text, size, "%d CPU decoder%s", cpu_decoders, cpu_decoders == 1 ? "" : "s");
}

void lp_device_summary_format(const lp_device_summary *usage, const char *decoded,
                              latchpipe_job_summary *summary) {
    describe_devices(usage, summary->device, sizeof summary->device);
    describe_decoders(usage, decoded, summary->decoder, sizeof summary->decoder);
    if (*usage->note.message)
        latchpipe_fail(&summary->note, LATCHPIPE_OK, "the CPU stood in: %.1000s", usage->note.message);
}
