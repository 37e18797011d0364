#include "data/loader/loader.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "data/augment/augmenter.h"

namespace headroom::data {
namespace {

// Recycles the feature buffers of a finished batch for a new one. A buffer is reused only for a
// request of nearly its own size, and is freed otherwise. Without that rule, every buffer would
// grow to fit the longest utterance of the corpus.
class SpareBuffers {
 public:
  explicit SpareBuffers(std::vector<Utterance> finished) {
    for (Utterance& utterance : finished) {
      const size_t capacity = utterance.features.capacity();
      by_capacity_.emplace(capacity, std::move(utterance.features));
    }
  }

  // An empty vector if none fits.
  std::vector<float> take(size_t size) {
    const auto fit = by_capacity_.lower_bound(size);
    if (fit == by_capacity_.end() || fit->first > size + size / 4) return {};
    return std::move(by_capacity_.extract(fit).mapped());
  }

 private:
  std::multimap<size_t, std::vector<float>> by_capacity_;
};

struct Slot {
  Batch batch;
  std::vector<Draw> draws;  // One for each utterance.
  // How many utterances the threads have started to load, and have finished.
  size_t claimed = 0, finished = 0;
  std::exception_ptr error;
};

}  // namespace

// A ring of slots. One thread at a time lays out the next step in a free slot; all of them then
// fill in its utterances, the oldest step first.
class Loader::Pipeline {
 public:
  Pipeline(const Corpus& corpus, const Tokenizer& tokenizer, Schedule schedule, Options options)
      : corpus_(corpus),
        tokenizer_(tokenizer),
        schedule_(std::move(schedule)),
        options_(options),
        slots_(std::max(options.prefetch, 0) + 1),
        oldest_kept_(options.first_step),
        next_to_hand_out_(options.first_step),
        next_to_lay_out_(options.first_step) {
    for (int i = 0; i < std::max(options.threads, 1); ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  const Batch& next() {
    std::unique_lock lock(mutex_);
    const int64_t step = next_to_hand_out_;
    if (step > options_.last_step) fail("the loader ends at step {}", options_.last_step);
    oldest_kept_ = step;
    work_waits_.notify_all();
    const Slot& slot = slot_of(step);
    batch_is_ready_.wait(
        lock, [&] { return step < next_to_lay_out_ && slot.finished == slot.draws.size(); });
    ++next_to_hand_out_;
    if (slot.error) std::rethrow_exception(slot.error);
    return slot.batch;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Slot& slot_of(int64_t step) { return slots_[step % slots_.size()]; }

  Slot* slot_with_work() {
    for (int64_t step = next_to_hand_out_; step < next_to_lay_out_; ++step) {
      if (Slot& slot = slot_of(step); slot.claimed < slot.draws.size()) return &slot;
    }
    return nullptr;
  }

  bool can_lay_out() const {
    return !laying_out_ && next_to_lay_out_ <= options_.last_step &&
           next_to_lay_out_ < oldest_kept_ + std::ssize(slots_);
  }

  void work(const std::stop_token& stop) {
    Lock lock(mutex_);
    const auto has_work = [&] { return slot_with_work() != nullptr || can_lay_out(); };
    while (work_waits_.wait(lock, stop, has_work) && !stop.stop_requested()) {
      Slot* slot = slot_with_work();
      if (slot != nullptr) {
        const size_t item = slot->claimed++;
        const auto error = attempt_unlocked(lock, [&] { load(*slot, item); });
        if (error && !slot->error) slot->error = error;
        ++slot->finished;
      } else {
        const int64_t step = next_to_lay_out_;
        slot = &slot_of(step);
        laying_out_ = true;
        slot->error = attempt_unlocked(lock, [&] { lay_out(*slot, step); });
        if (slot->error) slot->draws.clear();
        slot->claimed = slot->finished = 0;
        laying_out_ = false;
        ++next_to_lay_out_;
        work_waits_.notify_all();
      }
      if (slot->finished == slot->draws.size()) batch_is_ready_.notify_one();
    }
  }

  template <class Action>
  static std::exception_ptr attempt_unlocked(Lock& lock, Action action) {
    std::exception_ptr error;
    lock.unlock();
    try {
      action();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    return error;
  }

  void lay_out(Slot& slot, int64_t step) {
    SpareBuffers spare(std::move(slot.batch.utterances));
    slot.batch = {.step = step};
    slot.draws.clear();
    for (const Group& group : schedule_(step)) {
      slot.batch.group_sizes.push_back(static_cast<int>(group.size()));
      slot.draws.insert(slot.draws.end(), group.begin(), group.end());
    }
    const size_t mel_bins = corpus_.front_end().mel_bins;
    for (const Draw& draw : slot.draws) {
      corpus_.expect(draw.index);
      slot.batch.utterances.push_back({.features = spare.take(draw.frames * mel_bins)});
    }
  }

  void load(Slot& slot, size_t item) const {
    const Draw& draw = slot.draws[item];
    const auto key_for = [&](RandomPurpose purpose) {
      return root_key(options_.seed, purpose).derive(slot.batch.step).derive(draw.position);
    };
    std::optional<RandomKey> dither;
    if (options_.training) dither = key_for(RandomPurpose::kDither);
    Utterance& utterance = slot.batch.utterances[item];
    Corpus::Alteration augment;
    if (options_.augmenter != nullptr)
      augment = [&](std::vector<float>& waveform) { options_.augmenter->apply(draw, waveform); };
    if (options_.samples) {
      corpus_.read_samples(draw.index, key_for(RandomPurpose::kDither), utterance, augment);
    } else {
      corpus_.read(draw.index, dither, utterance, augment);
    }
    utterance.tokens = tokenizer_.encode(utterance.text);
    utterance.key = key_for(RandomPurpose::kUtterance);
  }

  const Corpus& corpus_;
  const Tokenizer& tokenizer_;
  const Schedule schedule_;
  const Options options_;

  std::mutex mutex_;
  std::condition_variable_any work_waits_;
  std::condition_variable batch_is_ready_;
  std::vector<Slot> slots_;
  int64_t oldest_kept_;  // The step that the caller may still be using.
  int64_t next_to_hand_out_;
  int64_t next_to_lay_out_;
  bool laying_out_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they stop before the rest is destroyed.
};

// Resampling needs the most memory: its input, its output, and soxr's queues between its stages.
int64_t Loader::scratch_bytes(int64_t samples) { return 6 * samples * int64_t{sizeof(float)}; }

Loader::Loader(const Corpus& corpus, const Tokenizer& tokenizer, Schedule schedule, Options options)
    : pipeline_(std::make_unique<Pipeline>(corpus, tokenizer, std::move(schedule), options)) {}

Loader::~Loader() = default;

const Batch& Loader::next() { return pipeline_->next(); }

}  // namespace headroom::data
