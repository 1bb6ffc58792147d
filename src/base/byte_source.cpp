#include "base/byte_source.hpp"

#include <cstring>

#include "base/failure.hpp"

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

ByteSource::ByteSource(const Input& input) : stream_(input.stream), block_(1 << 16) {
  if (stream_ == nullptr) {
    std::error_code unknown;
    if (is_directory(input.path, unknown)) throw Failure(ErrorCode::read_failed, "is a folder, not a file");
    file_.open(input.path, std::ios::binary);
    if (!file_) {
      const int cause = errno;
      throw Failure(cause == ENOENT ? ErrorCode::file_not_found : ErrorCode::read_failed,
                    "cannot be opened: " + std::generic_category().message(cause));
    }
    stream_ = &file_;
    const std::uintmax_t size = file_size(input.path, unknown);
    size_ = unknown ? 0 : static_cast<double>(size);
  }
  is_gzip_ = has_more_input() && zlib_.avail_in > 1 && block_[0] == 0x1F && block_[1] == 0x8B;
  constexpr int gzip_window = 16 + MAX_WBITS;
  if (is_gzip_ && inflateInit2(&zlib_, gzip_window) != Z_OK) throw std::bad_alloc();
}

ByteSource::~ByteSource() {
  if (is_gzip_) inflateEnd(&zlib_);
}

bool ByteSource::has_more_input() {
  if (zlib_.avail_in > 0) return true;
  heed_interruption();
  stream_->read(reinterpret_cast<char*>(block_.data()), std::ssize(block_));
  if (stream_->bad()) refuse("cannot be read: {}", std::generic_category().message(errno));
  zlib_.next_in = block_.data();
  zlib_.avail_in = static_cast<uInt>(stream_->gcount());
  consumed_ += zlib_.avail_in;
  return zlib_.avail_in > 0;
}

/// A gzip file may be several members, one after another.
void ByteSource::inflate_some() {
  if (is_between_members_) inflateReset(&zlib_);
  const int result = inflate(&zlib_, Z_NO_FLUSH);
  is_between_members_ = result == Z_STREAM_END;
  if (result == Z_BUF_ERROR) refuse("the gzip data is cut off after {} bytes", consumed_);
  if (result != Z_OK && result != Z_STREAM_END) {
    refuse("the gzip data is damaged near byte {}: {}", consumed_ - zlib_.avail_in,
           zlib_.msg != nullptr ? zlib_.msg : "it cannot be inflated");
  }
}

std::size_t ByteSource::read(std::span<char> to) {
  zlib_.next_out = reinterpret_cast<Bytef*>(to.data());
  zlib_.avail_out = static_cast<uInt>(to.size());
  while (zlib_.avail_out > 0 && (has_more_input() || (is_gzip_ && !is_between_members_))) {
    if (is_gzip_) {
      inflate_some();
      continue;
    }
    const uInt count = std::min(zlib_.avail_in, zlib_.avail_out);
    zlib_.next_out = std::copy_n(zlib_.next_in, count, zlib_.next_out);
    zlib_.next_in += count;
    zlib_.avail_in -= count;
    zlib_.avail_out -= count;
  }
  return to.size() - zlib_.avail_out;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
