#include "device/gpu.h"

#include "device/host.h"
#include "selftest/checks.h"
#include "tests/support/files.h"

namespace headroom::selftest {
namespace {

// This program is linked against NVIDIA's own libraries, so the card is a real one.
TEST(Gpu, MatchesFloat64InEveryOpAndPrecision) {
  if (visible_gpus().count == 0) GTEST_SKIP() << visible_gpus().why_none;
  const auto device = open_gpu(0);
  for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
    if (!device->supports(type)) continue;
    for (const OpCase& op : op_cases()) {
      for (const Scale& scale : {Scale::awkward(), Scale::large()}) {
        const Finding finding = check_op(op, scale, *device, type);
        EXPECT_LE(finding.error, finding.limit)
            << name_of(type) << " " << op.name << ", width " << scale.width;
      }
    }
  }
}

TEST(Host, SeesNvidiasGpusAndNoneOfItsOtherDevices) {
  const test::TempFolder root;
  EXPECT_FALSE(host::has_nvidia_cards(root / ""));
  const auto add = [&](const std::string& slot, const std::string& vendor,
                       const std::string& kind) {
    const fs::path folder = "sys/bus/pci/devices/0000:" + slot;
    make_folder(root / folder);
    root.write(folder / "vendor", vendor + "\n");
    root.write(folder / "class", kind + "\n");
  };
  add("03:00.0", "0x1a03", "0x030000");  // A server's own display.
  add("05:00.0", "0x10de", "0x068000");  // An NVSwitch.
  add("17:00.1", "0x10de", "0x040300");  // A card's sound.
  EXPECT_FALSE(host::has_nvidia_cards(root / ""));
  add("4e:00.0", "0x10de", "0x030200");
  EXPECT_TRUE(host::has_nvidia_cards(root / ""));
}

}  // namespace
}  // namespace headroom::selftest
