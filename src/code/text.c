#include "code/text.h"

#include "code/x86.h"

bool text_read(struct text *text, const struct machine *machine, const struct code_version *version,
	       uint64_t vaddr)
{
	text->bytes = image_code(version->image, vaddr - version->bias, &text->size);
	if (!text->bytes)
		return false;
	text->size = MIN(text->size, sizeof(text->patched));
	text->isa = version->isa;
	if (version->text_pokes) {
		text->bytes = memcpy(text->patched, text->bytes, text->size);
		machine_patch_text(machine, version->text_pokes, vaddr, text->patched, text->size);
	}
	return true;
}

bool text_decode(const struct text *text, struct x86_decoder *x86, size_t at,
		 struct instruction *instruction)
{
	if (at >= text->size)
		return false;
	if (text->isa == ISA_A64)
		return a64_decode(text->bytes + at, text->size - at, instruction);
	return x86_decode(x86, text->isa, text->bytes + at, text->size - at, instruction);
}
