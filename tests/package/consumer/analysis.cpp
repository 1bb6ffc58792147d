#include <roofline/report.hpp>
#include <sstream>

int main() {
  std::istringstream list("op,m,n,k,device\ngemm,8,4096,4096,l4\n");
  const auto report = roofline::report_ops(*roofline::read_ops({list, "list"}), {});
  return report && to_string(*report).find("memory") != std::string::npos ? 0 : 1;
}
