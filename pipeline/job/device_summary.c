#include "pipeline/job/device_summary.h"

#include <libavutil/avstring.h>

static void format_devices(const lp_device_summary *devices, char *text, size_t size) {
    *text = 0;
    if (devices->gpus > 1)
        av_strlcatf(text, size, "%d x ", devices->gpus);
    av_strlcatf(text, size, "%s%s%s", devices->gpu, *devices->gpu && *devices->cpu ? " and " : "",
                *devices->gpu || *devices->cpu ? devices->cpu : "no device");
}

static void format_decoders(const lp_device_summary *devices, const char *decoded, char *text, size_t size) {
    int sessions = devices->decoders.sessions, cpu_decoders = devices->decoders.cpu_decoders;
    *text = 0;
    if (decoded)
        av_strlcatf(text, size, "%s on ", decoded);
    if (sessions > 0)
        av_strlcatf(text, size, "%d NVDEC session%s%s", sessions, sessions == 1 ? "" : "s",
                    cpu_decoders ? " and " : "");
    if (cpu_decoders > 0 || sessions == 0)
        av_strlcatf(text, size, "%d CPU decoder%s", cpu_decoders, cpu_decoders == 1 ? "" : "s");
}

void lp_device_summary_format(const lp_device_summary *devices, const char *decoded,
                              latchpipe_job_summary *summary) {
    format_devices(devices, summary->device, sizeof summary->device);
    format_decoders(devices, decoded, summary->decoder, sizeof summary->decoder);
    const char *note = *devices->note.message ? devices->note.message : devices->decoders.note.message;
    if (*note)
        latchpipe_fail(&summary->note, LATCHPIPE_OK, "the CPU stood in: %.1000s", note);
}
