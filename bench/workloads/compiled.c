// What the compiler works on while it is traced: everyday C, with loops, switches and recursion.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct variable {
	struct variable *next;
	char name[16];
	double value;
};

struct parser {
	const char *at;
	struct variable *buckets[64];
	int errors;
};

static struct variable *variable_named(struct parser *parser, const char *name, size_t length)
{
	unsigned hash = 5381;
	for (size_t i = 0; i < length; i++)
		hash = hash * 33 ^ name[i];
	struct variable **place = &parser->buckets[hash % 64];
	while (*place && (strncmp((*place)->name, name, length) != 0 || (*place)->name[length]))
		place = &(*place)->next;
	if (!*place && length < sizeof((*place)->name) && (*place = calloc(1, sizeof(**place))))
		memcpy((*place)->name, name, length);
	return *place;
}

static char next_character(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
	return *parser->at;
}

double evaluate(struct parser *parser, int precedence);

static double operand(struct parser *parser)
{
	char first = next_character(parser);
	const char *start = parser->at;
	if (first == '(' || first == '-') {
		parser->at++;
		double value = first == '-' ? -operand(parser) : evaluate(parser, 0);
		parser->errors += first == '(' && *parser->at++ != ')';
		return value;
	}
	if (isdigit((unsigned char)first))
		return strtod(start, (char **)&parser->at);
	while (isalnum((unsigned char)*parser->at))
		parser->at++;
	struct variable *variable = variable_named(parser, start, parser->at - start);
	if (variable && next_character(parser) == '=') {
		parser->at++;
		variable->value = evaluate(parser, 0);
	}
	return variable ? variable->value : parser->errors++;
}

double evaluate(struct parser *parser, int precedence)
{
	static const char operators[] = "<>+-*/";
	double left = operand(parser);
	for (char sign; (sign = next_character(parser));) {
		const char *found = strchr(operators, sign);
		if (!found || (found - operators) / 2 < precedence)
			break;
		parser->at++;
		double right = evaluate(parser, (found - operators) / 2 + 1);
		switch (sign) {
		case '+':
			left += right;
			break;
		case '-':
			left -= right;
			break;
		case '*':
			left *= right;
			break;
		case '/':
			left /= right;
			break;
		default:
			left = sign == '<' ? left < right : left > right;
		}
	}
	return left;
}

void print_sorted(double *values, size_t count)
{
	for (size_t gap = count / 2; gap; gap /= 2)
		for (size_t i = gap; i < count; i++)
			for (size_t j = i; j >= gap && values[j - gap] > values[j]; j -= gap) {
				double larger = values[j - gap];
				values[j - gap] = values[j];
				values[j] = larger;
			}
	for (size_t i = 0; i < count; i++)
		printf("%zu: %g\n", i, values[i]);
}
