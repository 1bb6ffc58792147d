#include "input/lines.hpp"

#include <utf8.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <system_error>

#include "failure.hpp"
#include "text/strings.hpp"

namespace roofline::detail {
namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 16;

/// Windows-1252 is Latin-1 except for the bytes 0x80 to 0x9F.
std::string from_windows_1252(std::string_view bytes) {
  static constexpr std::u16string_view high = u"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
  std::string text;
  for (const char c : bytes) {
    const unsigned byte = static_cast<unsigned char>(c);
    utf8::unchecked::append(byte >= 0x80 && byte < 0xA0 ? high[byte - 0x80] : byte, std::back_inserter(text));
  }
  return text;
}

/// A long path keeps its end, so that the cause still fits in the message.
std::string name_for_messages(const std::string& path) {
  constexpr std::size_t longest = 200;
  return printable(path.size() <= longest ? path : "..." + path.substr(path.size() - longest));
}

}  // namespace

Lines::Lines(const Input& input, Warn warn)
    : name_(name_for_messages(input.path.string())), warn_(std::move(warn)), stream_(input.stream) {
  if (stream_ == nullptr) {
    std::error_code ignored;
    if (std::filesystem::is_directory(input.path, ignored)) refuse("{}: is a folder, not a file", name_);
    file_.open(input.path, std::ios::binary);
    if (!file_) refuse("{}: cannot be opened: {}", name_, std::generic_category().message(errno));
    stream_ = &file_;
  }
  read_block();
  detect_encoding();
  refill();
}

std::string Lines::where(std::size_t line) const { return fmt::format("{}, line {}", name_, line); }

std::string Lines::first_characters(std::size_t count) const {
  std::string start;
  for (std::size_t i = 0; i < text_.size() && start.size() < count; ++i) {
    if (std::string_view(" \t\r\n").find(text_[i]) == std::string_view::npos) start += text_[i];
  }
  return start;
}

bool Lines::read_block() {
  const std::size_t kept = raw_.size();
  raw_.resize(kept + block_bytes);
  stream_->read(&raw_[kept], block_bytes);
  if (stream_->bad()) refuse("{}: cannot be read", name_);
  raw_.resize(kept + static_cast<std::size_t>(stream_->gcount()));
  return raw_.size() > kept;
}

void Lines::detect_encoding() {
  using namespace std::string_view_literals;
  if (raw_.starts_with("PK\3\4") || raw_.starts_with("\xD0\xCF\x11\xE0")) {
    refuse("{}: is a workbook or an archive; save it as CSV", name_);
  }
  if (raw_.starts_with("\x1F\x8B")) refuse("{}: is compressed with gzip; unpack it first", name_);
  if (raw_.starts_with("\xFF\xFE\0\0"sv) || raw_.starts_with("\0\0\xFE\xFF"sv)) {
    refuse("{}: is in UTF-32; save it as UTF-8", name_);
  }

  // Without a mark, UTF-16 shows as a zero in every other byte of its ASCII characters.
  const auto zeros_at = [&](std::size_t first) {
    return raw_.size() >= 4 && raw_[first] == 0 && raw_[first + 2] == 0 && raw_[1 - first] != 0;
  };
  if (raw_.starts_with("\xFF\xFE") || zeros_at(1)) encoding_ = Encoding::utf16_little;
  if (raw_.starts_with("\xFE\xFF") || zeros_at(0)) encoding_ = Encoding::utf16_big;
  for (const std::string_view mark : {"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"}) {
    while (raw_.starts_with(mark)) raw_.erase(0, mark.size());
  }
}

bool Lines::refill() {
  const bool more = read_block();
  text_.clear();
  position_ = 0;
  if (encoding_ == Encoding::bytes) {
    text_.swap(raw_);
    return !text_.empty();
  }

  std::u16string units(raw_.size() / 2, 0);
  const std::size_t high_byte = encoding_ == Encoding::utf16_little ? 1 : 0;
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(raw_[index]); };
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<char16_t>(byte(2 * i + high_byte) * 256 + byte(2 * i + 1 - high_byte));
  }
  const bool ends_in_half_a_pair = !units.empty() && (units.back() & 0xFC00U) == 0xD800U;
  if (ends_in_half_a_pair) units.pop_back();
  raw_.erase(0, 2 * units.size());
  if (!more && !raw_.empty()) refuse("{}: is binary, or UTF-16 that is cut off inside a character", name_);
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text_));
  } catch (const utf8::exception&) {
    refuse("{}: is binary, or damaged UTF-16", name_);
  }
  return !text_.empty() || (more && refill());
}

bool Lines::next(std::string& line, std::size_t max_bytes) {
  line.clear();
  bool ended = false;
  while (!ended && (position_ < text_.size() || refill())) {
    if (std::exchange(after_carriage_return_, false) && text_[position_] == '\n') {
      ++position_;
      continue;
    }
    const auto begin = text_.begin() + static_cast<std::ptrdiff_t>(position_);
    const auto end = std::find_if(begin, text_.end(), [](char c) { return c == '\n' || c == '\r' || c == '\0'; });
    if (line.size() + static_cast<std::size_t>(end - begin) > max_bytes)
      refuse("{}: is longer than {} MiB", where(number_ + 1), max_bytes >> 20U);
    line.append(begin, end);
    ended = end != text_.end();
    if (ended && *end == '\0') refuse("{}: has a zero byte, so this is a binary file, not text", where(number_ + 1));
    after_carriage_return_ = ended && *end == '\r';
    position_ = static_cast<std::size_t>(end - text_.begin()) + (ended ? 1 : 0);
  }
  if (!ended && line == "\x1A") return false;  // the end-of-file mark of DOS
  if (!ended && line.empty()) return false;
  ++number_;
  ended_abruptly_ = !ended;
  check_text(line);
  return true;
}

void Lines::check_text(std::string& line) {
  if (utf8::is_valid(line.begin(), line.end())) return;
  line = from_windows_1252(line);
  if (!std::exchange(told_of_code_page_, true)) tell(warn_, "{}: not UTF-8; read as Windows-1252", where(number_));
}

}  // namespace roofline::detail
