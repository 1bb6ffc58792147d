#include "text/whole_file.hpp"

#include <cerrno>
#include <fstream>
#include <random>

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

std::error_code write_directly(const std::filesystem::path& path, std::string_view text) {
  errno = 0;
  std::ofstream file(path, std::ios::binary);
  file.write(text.data(), static_cast<std::streamsize>(text.size()));
  file.close();
  return file ? std::error_code() : std::error_code(errno != 0 ? errno : EIO, std::generic_category());
}

}  // namespace

void write_whole_file(const std::filesystem::path& path, std::string_view text) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    error = write_directly(path, text);  // a device or a pipe must not be replaced
  } else {
    const fs::path target = fs::exists(old) ? fs::canonical(path, error) : path;  // through any link
    const fs::path draft = fmt::format("{}.{:08x}.tmp", target.string(), std::random_device()());
    std::error_code ignored;
    error = write_directly(draft, text);
    if (!error && fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
    if (!error) fs::rename(draft, target, error);
    if (error) fs::remove(draft, ignored);
  }
  if (error)
    throw Failure(ErrorCode::write_failed,
                  fmt::format("{}: cannot be written: {}", printable(path.string()), error.message()));
}

}  // namespace roofline::detail
