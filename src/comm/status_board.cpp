#include "comm/status_board.h"

#include <limits>
#include <sstream>
#include <thread>

#include "device/host.h"
#include "io/note.h"

namespace headroom::comm {
namespace {

constexpr const char* kStateFile = "state";

std::string text_of(const Status& status) {
  const heartbeat::Snapshot& now = status.heartbeat;
  return fmt::format("{} {} {} {} {:d} {:.1f} {:.1f} {} ({}) {}", status.serial, now.step,
                     static_cast<int>(now.phase), now.collectives, now.waiting, status.idle_seconds,
                     status.all_idle_seconds, status.host, name_of(now.phase), status.activity);
}

}  // namespace

StatusBoard::StatusBoard(const World& world, const fs::path& shared, const fs::path& folder,
                         double patience_seconds)
    : folder_(shared / folder), rank_(world.rank()), ranks_(world.size()) {
  world.on_leader([&] {
    make_folder(folder_);
    write_note(folder_ / kStateFile, "open", io::Patience::kFull);
  });
  world.together([&] {
    // A network file system may take a moment to show what another host has made.
    for (const Stopwatch waited; read_note(folder_ / kStateFile, io::Patience::kFull).empty();
         heartbeat::beat()) {
      if (waited.seconds() > patience_seconds) {
        refuse(
            "{}: this host does not see the folder that rank 0 writes to. Give --out a place on "
            "a file system that all nodes share.",
            fs::absolute(shared).string());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    try {
      write_note(file_of(rank_), text_of({.host = host::name()}), io::Patience::kFull);
    } catch (const Error& error) {
      if (error.status() == ExitStatus::kFault) throw;
      refuse("{}", error.what());
    }
  });
}

void StatusBoard::post(const Status& status) const { write_note(file_of(rank_), text_of(status)); }

std::optional<Status> StatusBoard::read(int rank) const {
  std::istringstream words(read_note(file_of(rank)));
  Status status;
  int phase = 0;
  words >> status.serial >> status.heartbeat.step >> phase >> status.heartbeat.collectives >>
      status.heartbeat.waiting >> status.idle_seconds >> status.all_idle_seconds >> status.host;
  if (!words || phase < 0 || phase > static_cast<int>(heartbeat::Phase::kLeaving))
    return std::nullopt;
  status.heartbeat.phase = static_cast<heartbeat::Phase>(phase);
  words.ignore(std::numeric_limits<std::streamsize>::max(), ')');
  std::getline(words >> std::ws, status.activity);
  return status;
}

void StatusBoard::close() const { write_note(folder_ / kStateFile, "closed"); }
bool StatusBoard::is_closed() const { return read_note(folder_ / kStateFile) == "closed"; }

}  // namespace headroom::comm
