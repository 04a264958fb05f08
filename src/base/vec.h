// Growable arrays. A zeroed one is empty.
#pragma once

#include <string.h>

#include "base/util.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/** Makes room for `extra` more items. False when out of memory. */
#define vec_reserve(vec, extra)                                                                    \
	(likely((vec)->capacity - (vec)->count >= (size_t)(extra)) ||                              \
	 vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof(*(vec)->items)))

/** Appends a value. False when out of memory. */
#define vec_push(vec, ...)                                                                         \
	(vec_reserve(vec, 1) ? ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true)  \
			     : false)

/** Appends `n` items. False when out of memory. */
#define vec_append(vec, source, n)                                                                 \
	({                                                                                         \
		size_t n_ = (n);                                                                   \
		bool fits_ = vec_reserve(vec, n_);                                                 \
		if (fits_ && n_) {                                                                 \
			memcpy((vec)->items + (vec)->count, source, n_ * sizeof(*(vec)->items));   \
			(vec)->count += n_;                                                        \
		}                                                                                  \
		fits_;                                                                             \
	})

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_for_each(item, vec)                                                                    \
	for (__typeof__((vec)->items + 0) item = (vec)->items;                                     \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

/** Frees a local vector when it leaves its scope: `items` is its first member. */
#define AUTO_VEC(type) AUTO_FREE VEC(type)

/** How many of `count` items, sorted by `member`, have member <= key. */
#define count_up_to(items, count, member, key)                                                     \
	({                                                                                         \
		size_t low_ = 0, high_ = (count);                                                  \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((items)[middle_].member <= (key))                                      \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
