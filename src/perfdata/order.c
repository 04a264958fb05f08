// Sorts records by time. They come as long sorted runs, one for each visit to a CPU's buffer, and
// only neighbouring runs overlap, so a merge sort that leaves ordered parts alone is near linear.
#include "perfdata/reader.h"

static void merge_sort(struct record *records, size_t count, struct record *spare)
{
	if (count < 2)
		return;
	size_t half = count / 2;
	merge_sort(records, half, spare);
	merge_sort(records + half, count - half, spare);
	if (records[half - 1].time_ns <= records[half].time_ns)
		return;
	size_t out = count_up_to(records, half, time_ns, records[half].time_ns);
	size_t left = 0, left_count = half - out, right = half;
	memcpy(spare, records + out, left_count * sizeof(*records));
	while (left < left_count) {
		bool takes_right = right < count && records[right].time_ns < spare[left].time_ns;
		records[out++] = takes_right ? records[right++] : spare[left++];
	}
}

bool records_sort(struct record *records, size_t count)
{
	AUTO_FREE struct record *spare = malloc((count / 2 + 1) * sizeof(*spare));
	if (spare)
		merge_sort(records, count, spare);
	return spare;
}
