#include "output/escape.h"

#define INVALID UINT32_MAX
#define REPLACEMENT "\xef\xbf\xbd"

struct character {
	const char *bytes;
	unsigned size;
	uint32_t code; // INVALID for a byte that starts no well-formed sequence
};

static struct character decode(const char *text)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const struct character invalid = { text, 1, INVALID };
	uint8_t first = *text;
	if (first < 0x80)
		return (struct character){ text, 1, first };
	if (first < 0xc0 || first >= 0xf8)
		return invalid;
	unsigned size = 2 + (first >= 0xe0) + (first >= 0xf0);
	uint32_t code = first & (0x7f >> size);
	for (unsigned i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return invalid;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return invalid;
	return (struct character){ text, size, code };
}

/** Takes the next character off *text. False at its end. */
static bool next_character(const char **text, struct character *character)
{
	*character = decode(*text);
	*text += character->size;
	return character->code;
}

/** Controls, line and paragraph separators, and the marks that override the direction of text. */
static bool acts_on_display(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static bool is_among(uint32_t code, const char *ascii)
{
	return *ascii && code < 0x80 && strchr(ascii, (int)code);
}

static void add_displayable(struct buffer *out, struct character c, const char *reserved)
{
	if (c.code != INVALID && !acts_on_display(c.code) && !is_among(c.code, reserved)) {
		buffer_add(out, c.bytes, c.size);
		return;
	}
	for (unsigned i = 0; i < c.size; i++) {
		buffer_add_string(out, "\\x");
		buffer_add_hex(out, (uint8_t)c.bytes[i], 2, '0');
	}
}

void escape_text_reserving(struct buffer *out, const char *text, const char *reserved)
{
	// Nearly every name is plain ASCII, and is copied in one piece.
	size_t plain = 0;
	while ((uint8_t)text[plain] - 0x20U < 0x5f && !is_among(text[plain], reserved))
		plain++;
	buffer_add(out, text, plain);
	text += plain;
	for (struct character c; next_character(&text, &c);)
		add_displayable(out, c, reserved);
}

void escape_text(struct buffer *out, const char *text)
{
	escape_text_reserving(out, text, "");
}

void escape_json(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	for (struct character c; next_character(&text, &c);) {
		if (c.code == INVALID) {
			buffer_add_string(out, REPLACEMENT);
		} else if (c.code == '"' || c.code == '\\') {
			buffer_add_char(out, '\\');
			buffer_add_char(out, *c.bytes);
		} else if (acts_on_display(c.code) || c.code == '<') {
			buffer_add_string(out, "\\u");
			buffer_add_hex(out, c.code, 4, '0');
		} else {
			buffer_add(out, c.bytes, c.size);
		}
	}
	buffer_add_char(out, '"');
}

void escape_xml(struct buffer *out, const char *text)
{
	for (struct character c; next_character(&text, &c);) {
		if (c.code == '<' || c.code == '>' || c.code == '&' || c.code == '"')
			buffer_printf(out, "&#%u;", c.code);
		else if (c.code == 0xfffe || c.code == 0xffff) // XML has no such characters
			buffer_add_string(out, REPLACEMENT);
		else
			add_displayable(out, c, "");
	}
}

void escape_utf8(struct buffer *out, const char *text)
{
	for (struct character c; next_character(&text, &c);) {
		if (c.code == INVALID)
			buffer_add_string(out, REPLACEMENT);
		else
			buffer_add(out, c.bytes, c.size);
	}
}
