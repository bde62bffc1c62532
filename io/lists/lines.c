#include "io/lists/lines.h"

#include "common/errors.h"
#include "io/files/paths.h"
#include "io/files/read_file.h"

#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mem.h>

/* The next 16-bit unit, in the byte order of the text's mark. Past the end it is 0, which no text may hold.
 */
static unsigned next_unit(const uint8_t *bytes, size_t size, size_t *at) {
    const uint8_t *unit = bytes + *at;
    *at += 2;
    if (*at > size)
        return 0;
    return bytes[0] == UINT8_MAX ? AV_RL16(unit) : AV_RB16(unit);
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

latchpipe_status lp_text_read(const char *path, size_t limit, char **text, latchpipe_error *error) {
    uint8_t *bytes = NULL;
    unsigned capacity = 0;
    size_t size = 0;
    latchpipe_status status = lp_is_standard_stream(path)
                                  ? lp_read_stream(stdin, path, limit, &bytes, &capacity, &size, error)
                                  : lp_read_file(path, limit, &bytes, &capacity, &size, error);
    *text = (char *)bytes;
    if (status != LATCHPIPE_OK)
        return status;
    if (av_strstart(*text, "\xFF\xFE", NULL) || av_strstart(*text, "\xFE\xFF", NULL)) {
        *text = av_mallocz(2 * size + 1);
        size = *text ? convert_utf16(bytes, size, *text) : 0;
        av_free(bytes);
    }
    if (!*text)
        return lp_out_of_memory(error);
    if (strlen(*text) != size)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: is not lines of text in UTF-8, or in UTF-16 with a byte order mark", path);
    return LATCHPIPE_OK;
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
