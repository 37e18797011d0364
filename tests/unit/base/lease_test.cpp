#include "io/lease.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/note.h"
#include "tests/support/files.h"

namespace headroom {
namespace {

using testing::HasSubstr;

// As on a file system whose locks do not reach other hosts.
TEST(Lease, ANoteThatAnotherHostRenewsHoldsTheFolder) {
  const test::TempFolder folder;
  write_note(folder / "holder", "first far-host 12 34");
  const Ticker renewal(0.2, [&, count = 0]() mutable {
    write_note(folder / "holder", fmt::format("first far-host 12 34 {}", ++count));
  });
  EXPECT_THAT(test::refusal_of([&] { Lease(folder / "", {}); }),
              HasSubstr("process 12 on far-host, of Slurm job 34"));
}

TEST(Lease, ADeadHostsNoteAndLockLapse) {
  const test::TempFolder folder;
  // As NFS keeps it.
  const int kept = open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  ASSERT_EQ(flock(kept, LOCK_EX), 0);
  write_note(folder / "holder", "first far-host 12 34 5");
  {
    const Lease lease(folder / "", {});
    EXPECT_THAT(read_note(folder / "holder"), testing::Not(HasSubstr("far-host")));
  }
  EXPECT_FALSE(fs::exists(folder / "holder"));
  EXPECT_NO_THROW(Lease(folder / "", {}));
  close(kept);
}

}  // namespace
}  // namespace headroom
