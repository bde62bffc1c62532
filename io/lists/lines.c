#include "io/lists/lines.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <libavutil/avstring.h>
#include <libavutil/bprint.h>
#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mem.h>

enum { CHUNK_BYTES = 1 << 14 };

static latchpipe_status read_bytes(const char *path, size_t limit, AVBPrint *bytes, latchpipe_error *error) {
    FILE *file = lp_is_standard_stream(path) ? stdin : fopen(path, "rbe");
    if (!file)
        return lp_cannot_read(path, errno, error);
    char chunk[CHUNK_BYTES];
    while (bytes->len <= limit && !feof(file) && !ferror(file))
        av_bprint_append_data(bytes, chunk, (unsigned)fread(chunk, 1, sizeof chunk, file));
    latchpipe_status status = ferror(file) ? lp_cannot_read(path, errno, error) : LATCHPIPE_OK;
    if (file != stdin)
        (void)fclose(file);
    if (bytes->len > limit)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: past the limit of %zu bytes", path, limit);
    return status == LATCHPIPE_OK && !av_bprint_is_complete(bytes) ? lp_out_of_memory(error) : status;
}

/* In the order of the mark that the bytes begin with. Past their end it is 0, which no text may hold. */
static unsigned next_unit(const uint8_t *bytes, size_t size, size_t *at) {
    const uint8_t *unit = bytes + *at;
    *at += 2;
    return *at > size ? 0 : bytes[0] == UINT8_MAX ? AV_RL16(unit) : AV_RB16(unit);
}

/* Not by iconv: a prefix that holds FFmpeg often holds another iconv.h too, as conda's does.
 * `text` is zeros, twice the size. Returns its length, or SIZE_MAX if the bytes are not UTF-16. */
static size_t convert_utf16(const uint8_t *bytes, size_t size, char *text) {
    char *end = text;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        uint8_t byte;
        GET_UTF16(code, next_unit(bytes, size, &at), return SIZE_MAX;)
        PUT_UTF8(code, byte, *end++ = (char)byte;)
    }
    return (size_t)(end - text);
}

static latchpipe_status decode(const AVBPrint *bytes, const char *path, char **text, latchpipe_error *error) {
    bool utf16 = av_strstart(bytes->str, "\xFF\xFE", NULL) || av_strstart(bytes->str, "\xFE\xFF", NULL);
    *text = utf16 ? av_mallocz(2 * (size_t)bytes->len + 1) : av_strdup(bytes->str);
    if (!*text)
        return lp_out_of_memory(error);
    size_t length = utf16 ? convert_utf16((const uint8_t *)bytes->str, bytes->len, *text) : bytes->len;
    if (strlen(*text) != length)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: is not lines of text in UTF-8, or in UTF-16 with a byte order mark", path);
    return LATCHPIPE_OK;
}

latchpipe_status lp_text_read(const char *path, size_t limit, char **text, latchpipe_error *error) {
    AVBPrint bytes;
    av_bprint_init(&bytes, 0, AV_BPRINT_SIZE_UNLIMITED);
    *text = NULL;
    latchpipe_status status = read_bytes(path, limit, &bytes, error);
    if (status == LATCHPIPE_OK)
        status = decode(&bytes, path, text, error);
    av_bprint_finalize(&bytes, NULL);
    return status;
}

char *lp_text_next_line(char **text) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    char *line = *text, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *text = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
    *end = 0;
    /* Lists that were joined have one in the middle. */
    while (av_strstart(line, BYTE_ORDER_MARK, NULL))
        line += strlen(BYTE_ORDER_MARK);
    return line;
}

char *lp_text_trim(char *line) {
    size_t length = strlen(line);
    while (length > 0 && strchr(LP_SEPARATORS, line[length - 1]))
        line[--length] = 0;
    return line + strspn(line, LP_SEPARATORS);
}

void lp_text_unquote(const char *start, const char *end, char *word) {
    char quote = *start;
    bool quoted = end - start >= 2 && (quote == '"' || quote == '\'') && end[-1] == quote;
    for (const char *at = start + quoted; at < end - quoted; at++) {
        at += quoted && at[0] == quote && at[1] == quote;
        *word++ = *at;
    }
    *word = 0;
}
