// For `clang -verify`, which requires a warning at each line that says so, and at no other.

#include <roofline/roofline.hpp>

using namespace roofline;

std::size_t letters_in(const Device& d, const Graph& g, const Result<HintSet>& kept) {
  std::size_t n = 0;
  for (const Hint& h : best_hints(d, g)->hints) n += h.change.size();  // expected-warning {{destroyed}}
  const Seconds& time = best_step(d, g)->time;                         // expected-warning {{destroyed}}
  const std::string_view message = best_step(d, g).error().message;    // expected-warning {{destroyed}}
  const char* const id = find_device("l4").value().id.c_str();         // expected-warning {{destroyed}}

  for (const Hint& h : best_hints(d, g).value().hints) n += h.change.size();
  for (const Hint& h : *hints(d, g)) n += h.change.size();
  for (const Hint& h : kept->hints) n += h.change.size();
  const Error& error = best_step(d, g).error();
  const Seconds copied = best_step(d, g)->time;
  return time == copied && id == message && error.message.empty() ? n : 0;
}
