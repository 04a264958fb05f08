// Boost's coroutines. The argument says which: "context" or "fiber".
#include <boost/context/fiber.hpp>
#include <boost/fiber/all.hpp>
#include <cstring>
#include <unistd.h>

#include "workload.h"

namespace context = boost::context;
using channel = boost::fibers::buffered_channel<int>;

constexpr int TURNS = 100;

KEEP static void work(int turn)
{
	descend(turn % 3);
	spin(1000);
	if (turn == TURNS / 2)
		sink = getppid();
	sink = 0;
}

KEEP static void yield_from(int depth, context::fiber &other, int turn)
{
	if (depth)
		yield_from(depth - 1, other, turn);
	else
		other = std::move(other).resume();
	work(turn);
	sink = 0;
}

// The contexts never return: their destructors unwind them with an exception.
KEEP static void switch_contexts()
{
	context::fiber contexts[3];
	for (int depth = 0; depth < 3; depth++)
		contexts[depth] = context::fiber([depth](context::fiber &&caller) {
			for (int turn = 0; turn <= TURNS; turn++)
				yield_from(depth, caller, turn);
			return std::move(caller);
		});
	for (int turn = 0; turn < TURNS; turn++)
		for (context::fiber &other : contexts)
			yield_from(0, other, turn);
}

KEEP static void produce(channel &out)
{
	for (int turn = 0; turn < TURNS; turn++) {
		work(turn);
		out.push(turn);
	}
	out.close();
}

KEEP static void relay(channel &in, channel &out)
{
	for (int turn : in) {
		boost::this_fiber::yield();
		work(turn);
		out.push(turn);
	}
	out.close();
}

KEEP static void schedule_fibers()
{
	channel first(2), second(4);
	boost::fibers::fiber producer(produce, std::ref(first));
	boost::fibers::fiber relayer(relay, std::ref(first), std::ref(second));
	for (int turn : second)
		work(turn);
	producer.join();
	relayer.join();
}

int main(int argc, char **argv)
{
	if (argc > 1 && !std::strcmp(argv[1], "fiber"))
		schedule_fibers();
	else
		switch_contexts();
	work(TURNS / 2);
	return 0;
}
