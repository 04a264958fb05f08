// Recursion, JSON and sorting in JIT code, on two threads. Usage: node churn.js ROUNDS
const { Worker, isMainThread, workerData } = require('worker_threads');

const rounds = isMainThread ? Number(process.argv[2]) : workerData;
if (isMainThread) new Worker(__filename, { workerData: rounds });

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function churn() {
  const rows = Array.from({ length: 5000 }, (_, i) => ({ i, name: `x${i}` }));
  return JSON.parse(JSON.stringify(rows)).sort((a, b) => (a.name < b.name ? -1 : 1));
}

for (let round = 0; round < rounds; round++) {
  fib(25);
  churn();
}
