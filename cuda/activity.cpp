#include "activity.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace roofline::detail {
namespace {

/// The buffers that CUPTI fills. Its callbacks take no pointer of ours, and come from its own threads.
class Mailbox {
 public:
  struct Page {
    std::vector<std::uint64_t> words;  // aligned as CUPTI needs
    std::optional<std::size_t> filled_bytes{};

    std::uint8_t* data() { return reinterpret_cast<std::uint8_t*>(words.data()); }
  };

  static Mailbox& shared() {
    static auto* const mailbox = new Mailbox;  // never destroyed, as CUPTI may call during exit
    return *mailbox;
  }

  static void CUPTIAPI lend(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
    constexpr std::size_t words = 1 << 17;
    const std::scoped_lock lock(shared().mutex_);
    *buffer = shared().pages_.emplace_back(Page{std::vector<std::uint64_t>(words)}).data();
    *size = words * sizeof(std::uint64_t);
    *most_records = 0;
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): CUPTI fixes the signature
  static void CUPTIAPI receive(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t filled_bytes) {
    const std::scoped_lock lock(shared().mutex_);
    for (Page& page : shared().pages_) {
      if (page.data() == buffer) page.filled_bytes = filled_bytes;
    }
  }

  std::list<Page> take_filled() {
    const std::scoped_lock lock(mutex_);
    std::list<Page> filled;
    for (auto page = pages_.begin(); page != pages_.end();) {
      const auto current = page++;
      if (current->filled_bytes) filled.splice(filled.end(), pages_, current);
    }
    return filled;
  }

 private:
  std::mutex mutex_;
  std::list<Page> pages_;
};

std::string demangled(const char* name) {
  if (name == nullptr) return {};
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                          std::free);
  return plain ? plain.get() : name;
}

/// Later versions of the record only add fields at its end.
using KernelRecord = CUpti_ActivityKernel9;

std::vector<KernelRecord> flush_records(const Cupti& cupti, const Gpu& gpu) {
  gpu.synchronise();
  cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::vector<KernelRecord> records;
  for (Mailbox::Page& page : Mailbox::shared().take_filled()) {
    CUpti_Activity* record = nullptr;
    while (*page.filled_bytes > 0) {
      const CUptiResult result = cupti.cuptiActivityGetNextRecord.attempt(page.data(), *page.filled_bytes, &record);
      if (result == CUPTI_ERROR_MAX_LIMIT_REACHED) break;
      cupti.cuptiActivityGetNextRecord.check(result);
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        records.push_back(*reinterpret_cast<KernelRecord*>(record));
    }
  }
  std::size_t dropped = 0;
  cupti.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  if (dropped > 0) gpu_failure("CUPTI lost the times of {} kernels; profile fewer at once", dropped);
  return records;
}

}  // namespace

ActivityTimer::ActivityTimer(const Cupti& cupti, const Gpu& gpu) : cupti_(cupti), gpu_(gpu) {
  // Subscribing is how one learns that another tool owns CUPTI.
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti.cuptiSubscribe(
      &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  unsubscribe_ = gpu.undo([&cupti, subscriber] { cupti.cuptiUnsubscribe(subscriber); });
  cupti.cuptiActivityRegisterCallbacks(Mailbox::lend, Mailbox::receive);
  forget_buffers_ = gpu.undo([&cupti] {
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    Mailbox::shared().take_filled();
  });
  cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  disable_ = gpu.undo([&cupti] { cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); });
}

std::vector<KernelTime> ActivityTimer::time(const std::function<void()>& launch) const {
  flush_records(cupti_, gpu_);  // of whatever ran before
  launch();
  std::vector<KernelRecord> records = flush_records(cupti_, gpu_);
  std::ranges::sort(records, {}, [](const KernelRecord& r) { return std::pair(+r.correlationId, +r.start); });
  std::vector<KernelTime> times;
  for (const KernelRecord& record : records) {
    if (record.end <= record.start) gpu_failure("CUPTI has no time for the kernel {}", demangled(record.name));
    times.push_back({demangled(record.name), Seconds(static_cast<double>(record.end - record.start) / 1e9)});
  }
  return times;
}

}  // namespace roofline::detail
