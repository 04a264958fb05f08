// Functions that V8 interprets, compiles twice over, and throws out of.
function fibonacci(number) {
	return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

function refuse(number, depth) {
	if (depth) return 1 + refuse(number, depth - 1);
	if (number % 50 === 0) throw number;
	return number;
}

function add(left, right) {
	return left + right;
}

function attempt(number) {
	try {
		return refuse(number, number % 4) + fibonacci(number % 7);
	} catch (thrown) {
		return [3, 1, 2].sort((left, right) => add(left, -right))[0];
	}
}

// Read first: in the optimised loop, code that has never run would itself deoptimise.
const deoptimises = process.argv[2] === "deoptimise";
let sum = 0;
for (let turn = 0; turn < 3000; turn++) sum = add(turn < 2000 ? sum : "", attempt(turn));
if (deoptimises) fibonacci(2.5); // which its optimised code did not expect
