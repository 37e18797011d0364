// Shows that tests/layers finds each kind of fault that it looks for.

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

TEST(Layers, EachKindOfFaultIsFound) {
  const TempFolder root;
  const auto check = [&] {
    return execute({(source_folder() / "tests/layers").string(), root.path().string()});
  };
  for (const char* folder : {"kernels", "tests", "src/nn", "src/new", "src/families/toy"})
    make_folder(root / folder);
  root.write("src/families/toy/family.h", "#include \"nn/model.h\"\nnamespace toy {}\n");
  root.write("src/nn/model.h", "#include \"ops/op_case.h\"\nauto help = \"such as toy\";\n");
  EXPECT_EQ(check().status, 0);

  root.write("src/nn/model.h", "#include \"train/config.h\"\nint kToyWidth;\n");
  root.write("src/new/file.h", "\n");
  for (int i = 0; i <= 40; ++i) root.write(fmt::format("kernels/{}.h", i), "\n");
  const Finished found = check();
  EXPECT_EQ(found.status, 1);
  for (const char* fault :
       {"model.h:1: nn may not include train/config.h", "model.h:2: this names toy",
        "file.h: its folder is not among", "kernels: it has 41 files"})
    EXPECT_EQ(found.mentions(fault), 1) << found.log;
}

}  // namespace
}  // namespace headroom::test
