// How results leave the program: standard output first, and then all files or none.

#include <csignal>
#include <iostream>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "report/stored.hpp"
#include "report/writer.hpp"

namespace roofline::cli {
namespace {

volatile std::sig_atomic_t pipe_is_closed = 0;

/// Ctrl-C waits while this lives, so that it leaves no draft behind.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void turn_write_signals_into_errors() {
  static_cast<void>(std::signal(SIGPIPE, [](int /*signal*/) { pipe_is_closed = 1; }));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

void to_standard_output(const std::function<void(std::ostream&)>& write) {
  try {
    write(std::cout);
  } catch (const detail::Failure& failure) {
    if (failure.code() != ErrorCode::write_failed || pipe_is_closed == 0) throw;
  }
}

void print(std::string text) {
  to_standard_output([&](std::ostream& stream) {
    detail::Output out(stream);
    out.text = std::move(text);
    out.flush();
  });
}

void deliver(const Report& report, const Arguments& arguments, std::vector<detail::FileText> files) {
  print(to_string(report, arguments.style));
  if (!arguments.plot.empty()) files.push_back(detail::plot_file(report, arguments.plot));
  // A pipe can keep its writer waiting for good, and has no draft.
  const auto is_pipe = [](const detail::FileText& file) { return std::filesystem::is_fifo(file.path); };
  std::optional<Uninterrupted> until_written;
  if (std::ranges::none_of(files, is_pipe)) until_written.emplace();
  detail::write_whole_files(files);
}

}  // namespace roofline::cli
