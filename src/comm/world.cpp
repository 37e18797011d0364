#include "comm/world.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <future>
#include <numeric>
#include <optional>
#include <thread>

#include "base/log.h"
#include "base/outcome.h"
#include "comm/launcher.h"
#include "comm/mpi_calls.h"
#include "comm/watchdog.h"
#include "device/host.h"

namespace headroom::comm {
namespace {

// These timeouts are fixed, because no config is available while the ranks join or leave.
constexpr double kJoinSeconds = 600;
constexpr double kLeaveSeconds = 120;

constexpr double kNewsLastsSeconds = 2;

// MPI's default handler exits with the MPI error code, which could be mistaken for one of
// headroom's exit statuses.
// NOLINTNEXTLINE(readability-non-const-parameter, modernize-avoid-variadic-functions): MPI's type.
void end_on_mpi_error(MPI_Comm* /*communicator*/, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  log::write(log::Level::kError,
             fmt::format("MPI failed on {}: {}. Run the same command to go on; if it fails again, "
                         "check the network with `headroom bench comm`.",
                         host::name(), text.data()));
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(ExitStatus::kFault));
}

// A blocking call would spin, and take processor time from the ranks at work.
void sleep_until_done(MPI_Request& request, const std::function<void()>& meanwhile) {
  int done = 0;
  for (int tries = 1; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;
       tries = std::min(tries + 1, 100)) {
    meanwhile();
    std::this_thread::sleep_for(std::chrono::microseconds(100) * tries);
  }
}

// Reports this rank's progress to a sleeping rank, with empty messages. At most one message is in
// flight at a time.
class Bulletin {
 public:
  static constexpr double kSecondsBetween = 0.25;

  Bulletin(MPI_Comm communicator, int reader) {
    listener_.emplace([this, communicator, reader] {
      if (since_last_.seconds() < kSecondsBetween) return;
      since_last_ = {};
      int was_read = 0;
      MPI_Test(&last_, &was_read, MPI_STATUS_IGNORE);
      if (was_read != 0) MPI_Issend(nullptr, 0, MPI_BYTE, reader, 0, communicator, &last_);
    });
  }
  ~Bulletin() {
    listener_.reset();
    const heartbeat::Waiting waiting;
    sleep_until_done(last_, [] {});
  }
  Bulletin(const Bulletin&) = delete;
  Bulletin& operator=(const Bulletin&) = delete;

  // Called on the sleeping rank. Receives a message if one has come, and returns whether one had.
  static bool read(MPI_Comm communicator) {
    int has_come = 0;
    MPI_Iprobe(0, 0, communicator, &has_come, MPI_STATUS_IGNORE);
    if (has_come != 0) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, communicator, MPI_STATUS_IGNORE);
    return has_come != 0;
  }

 private:
  MPI_Request last_ = MPI_REQUEST_NULL;
  Stopwatch since_last_;
  std::optional<heartbeat::Listener> listener_;
};

}  // namespace

World World::join() {
  World world;
  if (!launcher::offers_mpi()) return world;
  const Watchdog watchdog(-1, kJoinSeconds);
  const Exchange exchange(world);
  // With its `put` protocol, Open MPI's replies over TCP queue behind the data, so that two ranks
  // often take turns to send. These are its usual flags without that one.
  setenv("OMPI_MCA_btl_tcp_flags", "send,inplace,need-ack,need-csum,hetero-rdma", 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(end_on_mpi_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  world.uses_mpi_ = true;
  world.communicator_ = MPI_Comm_c2f(MPI_COMM_WORLD);
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size_);
  launcher::require_all_ranks(world.size_);
  // The local rank comes from MPI, because launchers' environment variables for it disagree.
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, world.rank_, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &world.local_rank_);
  MPI_Comm_size(host, &world.local_size_);
  world.first_on_host_ = world.rank_;
  MPI_Bcast(&world.first_on_host_, 1, MPI_INT, 0, host);
  MPI_Comm_free(&host);
  log::set_rank(world.rank_);
  return world;
}

void World::leave() const {
  if (!uses_mpi_) return;
  // The first rank to exit with an error ends the others, so all flush their output before the
  // barrier.
  std::fflush(nullptr);
  heartbeat::enter(heartbeat::Phase::kLeaving);
  const Watchdog watchdog(rank_, kLeaveSeconds);
  const Exchange exchange(*this);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

World World::split(int colour, int key) const {
  if (size_ == 1) return *this;
  const Exchange exchange(*this);
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(handle_of(*this), colour, key, &made);
  World part = *this;
  part.communicator_ = MPI_Comm_c2f(made);
  part.owner_ = {nullptr, [made](const void*) mutable { MPI_Comm_free(&made); }};
  MPI_Comm_rank(made, &part.rank_);
  MPI_Comm_size(made, &part.size_);
  part.is_part_ |= part.size_ < size_;
  return part;
}

World World::by_host() const {
  return any(first_on_host_ + local_rank_ != rank_) ? split(0, first_on_host_) : *this;
}

void World::on_first(int count, const std::function<void(const World&)>& work) const {
  if (count == size_) return work(*this);
  MPI_Comm first = MPI_COMM_NULL;
  MPI_Comm_split(handle_of(*this), rank_ < count ? 0 : MPI_UNDEFINED, rank_, &first);
  std::exception_ptr failure;
  if (rank_ < count) {
    World part = *this;
    part.size_ = count;
    part.communicator_ = MPI_Comm_c2f(first);
    try {
      std::optional<Bulletin> bulletin;
      if (leads()) bulletin.emplace(handle_of(*this), count);
      abort_on_own_error([&] { work(part); });
    } catch (const SharedError&) {
      failure = std::current_exception();
    }
    MPI_Comm_free(&first);
  }
  MPI_Request arrived = MPI_REQUEST_NULL;
  MPI_Ibarrier(handle_of(*this), &arrived);
  {
    // All the working ranks could be stuck, so the first sleeping rank beats only while it gets
    // news of their progress. It keeps beating for a moment after the last news, so that a stuck
    // rank, which knows more about the cause, times out first.
    const heartbeat::Waiting waiting;
    Stopwatch since_news;
    sleep_until_done(arrived, [&] {
      if (rank_ == count && Bulletin::read(handle_of(*this))) since_news = {};
      if (rank_ > count || (rank_ == count && since_news.seconds() < kNewsLastsSeconds))
        heartbeat::beat();
    });
  }
  together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

void World::abort_on_own_error(const std::function<void()>& work) const {
  try {
    work();
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    if (size_ == 1) throw;
    const heartbeat::Snapshot now = heartbeat::read();
    log::write(log::Level::kError, now.step == 0
                                       ? error.what()
                                       : fmt::format("on {}, at step {}, in {}: {}", host::name(),
                                                     now.step, name_of(now.phase), error.what()));
    std::fflush(nullptr);
    outcome::blame_for(error, host::name());
    outcome::note_status(status_of(error));
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status_of(error)));
  }
}

void World::together(const std::function<void()>& work) const {
  ExitStatus status = ExitStatus::kDone;
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    status = status_of(error);
    message = error.what();
    outcome::blame_for(error, host::name());
  }
  const int culprit = first_with(status != ExitStatus::kDone);
  if (culprit == size_) return;
  if (rank_ != 0 && !is_part_)
    message = fmt::format("on rank {} ({}): {}", rank_, host::name(), message);
  broadcast(status, culprit);
  broadcast(message, culprit);
  if (is_part_) throw Error(status, message);
  throw SharedError(status, message);
}

// Only the main thread may call MPI, so `work` runs on another thread.
void World::patiently(const std::function<void()>& work) const {
  if (size_ == 1) return together(work);
  std::future<void> result = std::async(std::launch::async, work);
  const auto ends_within = [&](int milliseconds) {
    return result.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::ready;
  };
  // A finished allreduce counts as progress only for a rank whose work is done. A rank that is
  // still working must give its own beats.
  std::optional<heartbeat::Waiting> waiting;
  for (int all_done = 0; all_done == 0;) {
    all_done = ends_within(100) ? 1 : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &all_done, 1, MPI_INT, MPI_MIN, handle_of(*this), &request);
    sleep_until_done(request, [&] {
      if (!waiting && ends_within(0)) waiting.emplace();
    });
    if (waiting) heartbeat::beat();
  }
  waiting.reset();
  together([&] { result.get(); });
}

void World::apart(const std::function<void()>& work) const {
  if (size_ == 1) return together(work);
  int all_done = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  const auto post = [&](int is_done) {
    all_done = is_done;
    MPI_Iallreduce(MPI_IN_PLACE, &all_done, 1, MPI_INT, MPI_MIN, handle_of(*this), &request);
  };
  std::exception_ptr failure;
  try {
    Stopwatch since_last;
    const heartbeat::Listener listener([&] {
      if (since_last.seconds() < 0.1) return;
      since_last = {};
      int has_ended = 0;
      MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
      if (has_ended != 0) post(0);
    });
    work();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    log::warn("this rank has stopped, and the job ends once the others are done: {}", error.what());
  }
  {
    const heartbeat::Waiting waiting;
    for (sleep_until_done(request, [] {}); all_done == 0; heartbeat::beat()) {
      post(1);
      sleep_until_done(request, [] {});
    }
  }
  together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace headroom::comm
