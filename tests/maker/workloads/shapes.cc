// Templates, virtual calls, destructors and an exception, for comparing lines with other tools.
#include <cstdio>
#include <map>
#include <memory>
#include <vector>

namespace shapes
{
struct Shape {
	virtual ~Shape() = default;
	virtual int area() const = 0;
};

struct Square : Shape {
	int side = 3;
	int area() const override
	{
		return side * side;
	}
};

struct Line : Shape {
	int area() const override
	{
		throw 1;
	}
};

template <typename Number> Number larger(Number a, Number b)
{
	if (a > b)
		return a;
	return b;
}

int unused(int value)
{
	return larger(value, 4) + 1;
}

__attribute__((noinline)) long sum(const std::vector<std::unique_ptr<Shape>> &all)
{
	std::map<int, long> areas;
	for (const auto &shape : all) {
		try {
			areas[shape->area()] += larger(2L, static_cast<long>(areas.size()));
		} catch (int) {
			areas[0]--;
		}
	}
	if (areas.empty())
		std::puts("none");
	return areas[9];
}
} // namespace shapes

int main()
{
	std::vector<std::unique_ptr<shapes::Shape>> all;
	for (int i = 0; i < 40; i++) {
		if (i == 20)
			all.push_back(std::make_unique<shapes::Line>());
		else
			all.push_back(std::make_unique<shapes::Square>());
	}
	std::printf("%ld\n", shapes::sum(all));
	return 0;
}
