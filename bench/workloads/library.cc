// A little of everything in the C++ library: regular expressions, streams, maps and sorting.
// It is traced on arm64, and is also what the compiler works on while it is sampled.
#include <algorithm>
#include <iomanip>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

struct Request {
	std::string method, path;
	int status;
	double seconds;
};

static std::string invent_log(std::mt19937 &chance)
{
	static const char *const methods[] = { "GET", "GET", "POST", "PUT" };
	static const char *const folders[] = { "users", "orders", "search", "static", "admin" };
	std::ostringstream log;
	for (int line = 0; line < 300; line++) {
		log << methods[chance() % 4] << ' ';
		for (unsigned depth = 1 + chance() % 3; depth; depth--)
			log << '/' << folders[chance() % 5];
		log << ' ' << (chance() % 9 ? 200 : 404) << ' ' << std::setprecision(4)
		    << std::exponential_distribution<>(20)(chance) << '\n';
	}
	return log.str();
}

static std::vector<Request> parse_log(const std::string &text)
{
	const std::regex format(R"((GET|POST|PUT) ((?:/\w+)+) (\d{3}) (\S+))");
	std::vector<Request> requests;
	std::istringstream lines(text);
	std::smatch parts;
	for (std::string line; std::getline(lines, line);)
		if (std::regex_match(line, parts, format))
			requests.push_back(
				{ parts[1], parts[2], std::stoi(parts[3]), std::stod(parts[4]) });
	return requests;
}

static std::string summarise(std::vector<Request> requests)
{
	std::stable_sort(requests.begin(), requests.end(),
			 [](const Request &a, const Request &b) { return a.seconds < b.seconds; });
	std::map<std::string, std::vector<double>> times;
	std::unordered_map<std::string, int> failures;
	for (const Request &request : requests) {
		times[request.method + ' ' + request.path].push_back(request.seconds);
		failures[request.path] += request.status != 200;
	}
	std::ostringstream report;
	for (const auto &[name, seconds] : times)
		report << std::setw(32) << name << seconds[seconds.size() / 2] << ' '
		       << failures[name.substr(name.find(' ') + 1)] << '\n';
	return report.str();
}

int main(int, char **argv)
{
	std::mt19937 chance(1);
	for (int round = std::stoi(argv[1]); round; round--)
		if (summarise(parse_log(invent_log(chance))).empty())
			return 1;
	return 0;
}
