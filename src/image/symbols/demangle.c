#include "image/symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>

enum {
	// libiberty's use of the stack grows with the symbol, so by default it refuses longer ones.
	LONGEST_SHORT_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
	LONGEST_SYMBOL = 64 << 10,
	STACK_PER_CHARACTER = 1024,
	// Back references let a name grow exponentially.
	LONGEST_NAME = 1 << 20,
};

struct demangling {
	const char *symbol;
	int options;
	struct buffer name;
	bool is_done;
	jmp_buf too_long;
};

static void add_piece(const char *text, size_t size, void *argument)
{
	struct demangling *job = argument;
	// The demanglers that call this keep all their state on the stack.
	if (job->name.size + size > LONGEST_NAME)
		longjmp(job->too_long, 1);
	buffer_add(&job->name, text, size);
}

static void add_utf8(struct buffer *out, uint32_t point)
{
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	buffer_add_char(out, (char)((more ? 0xff80U >> more : 0) | point >> 6 * more));
	while (more--)
		buffer_add_char(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

/** Takes one escape of Rust's legacy scheme. NULL if there is none at `at`. */
static const char *take_rust_escape(struct buffer *out, const char *at)
{
	static const char *const escapes[][2] = {
		{ "..", "::" },	 { "$SP$", "@" }, { "$BP$", "*" }, { "$RF$", "&" }, { "$LT$", "<" },
		{ "$GT$", ">" }, { "$LP$", "(" }, { "$RP$", ")" }, { "$C$", "," }
	};
	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (starts_with(at, escapes[i][0])) {
			buffer_add_string(out, escapes[i][1]);
			return at + strlen(escapes[i][0]);
		}
	}
	if (!starts_with(at, "$u") || !isxdigit((unsigned char)at[2]))
		return NULL;
	char *end;
	unsigned long point = strtoul(at + 2, &end, 16);
	if (*end != '$' || point < ' ' || point > 0x10ffff)
		return NULL;
	add_utf8(out, point);
	return end + 1;
}

/** At a character outside ASCII, such as $ue9$, libiberty leaves the rest of the word escaped. */
static void finish_rust_escapes(struct buffer *name)
{
	const char *at = buffer_string(name);
	if (!strstr(at, "$u"))
		return;
	struct buffer plain = { .failed = name->failed };
	while (*at) {
		const char *next = take_rust_escape(&plain, at);
		if (!next)
			buffer_add_char(&plain, *at);
		at = next ?: at + 1;
	}
	buffer_free(name);
	*name = plain;
}

/** libiberty always ends a D function with its parameters, and then words such as " const". */
static size_t length_without_parameters(const char *name)
{
	size_t length = strlen(name), end = length;
	while (end && (name[end - 1] == ' ' || islower((unsigned char)name[end - 1])))
		end--;
	if (!end || name[end - 1] != ')')
		return length;
	for (int depth = 0; end--;) {
		depth += (name[end] == ')') - (name[end] == '(');
		if (!depth)
			return end && name[end - 1] != '!' ? end : length;
	}
	return length;
}

static bool demangle_d(struct demangling *job)
{
	AUTO_FREE char *name = dlang_demangle(job->symbol, job->options);
	if (name)
		buffer_add(&job->name, name, length_without_parameters(name));
	return name;
}

/** "camlWork__$2b$7c_270" is "Work.+|_270". OCaml 5.1 writes the dots itself. */
static bool demangle_ocaml(struct demangling *job)
{
	const char *at = job->symbol + strlen("caml");
	if (!strstr(at, "__") && !strchr(at, '.'))
		return false;
	while (*at) {
		bool is_escape = *at == '$' && at[1] >= '2' && isxdigit((unsigned char)at[1]) &&
				 isxdigit((unsigned char)at[2]);
		if (is_escape) {
			buffer_add_char(&job->name,
					(char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16));
			at += 3;
		} else if (starts_with(at, "__")) {
			buffer_add_char(&job->name, '.');
			at += 2;
		} else {
			buffer_add_char(&job->name, *at++);
		}
	}
	return true;
}

static bool demangle_by_language(struct demangling *job)
{
	if (is_ocaml_symbol(job->symbol))
		return demangle_ocaml(job);
	if (job->symbol[1] == 'D')
		return demangle_d(job);
	// Rust's legacy names are valid C++ ones too.
	if (rust_demangle_callback(job->symbol, DMGL_NO_OPTS, add_piece, job)) {
		finish_rust_escapes(&job->name);
		return true;
	}
	job->name.size = 0;
	return cplus_demangle_v3_callback(job->symbol, job->options, add_piece, job);
}

static void *demangle(void *argument)
{
	struct demangling *job = argument;
	if (!setjmp(job->too_long))
		job->is_done = demangle_by_language(job);
	return NULL;
}

/** The caller's stack may be small, so a long symbol gets a thread with one that is sure to do. */
static void demangle_long(struct demangling *job, size_t length)
{
	pthread_attr_t attributes;
	pthread_t thread;
	job->options = DMGL_NO_RECURSE_LIMIT;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes,
				  (length + LONGEST_SHORT_SYMBOL) * STACK_PER_CHARACTER);
	if (pthread_create(&thread, &attributes, demangle, job))
		job->name.failed = true;
	else
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

void demangle_symbol(struct buffer *out, const char *symbol)
{
	size_t length = strcspn(symbol, "@"); // a version follows, or "@plt"
	if (!may_be_mangled(symbol) || length > LONGEST_SYMBOL)
		return buffer_add_string(out, symbol);
	AUTO_FREE char *bare = strndup(symbol, length);
	struct demangling job = { .symbol = bare, .name.failed = !bare };
	if (bare && length > LONGEST_SHORT_SYMBOL)
		demangle_long(&job, length);
	else if (bare)
		demangle(&job);
	buffer_add_string(out, job.is_done ? buffer_string(&job.name) : symbol);
	if (job.is_done && !strcmp(symbol + length, "@plt"))
		buffer_add_string(out, "@plt");
	out->failed |= job.name.failed;
	buffer_free(&job.name);
}
