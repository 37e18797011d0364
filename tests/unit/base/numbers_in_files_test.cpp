#include "formats/json_file.h"
#include "formats/safetensors.h"
#include "tests/support/files.h"

namespace headroom {
namespace {

using testing::HasSubstr;

TEST(JsonFile, ReadsAWholeNumberExactlyOrRefusesIt) {
  const test::TempFolder folder;
  const auto id_in = [&](const std::string& number) {
    return with_json_file(folder.write("ids.json", "{\"id\": " + number + "}"), "the ids",
                          [](const nlohmann::json& json) { return json.value("id", 0); });
  };
  EXPECT_EQ(id_in("-2147483648"), -2147483648);
  EXPECT_EQ(id_in("1.6e4"), 16000);
  for (const char* number : {"1.5", "2147483648", "-2147483649", "2147483648.0", "9e101"}) {
    EXPECT_THAT(test::refusal_of([&] { id_in(number); }),
                testing::AllOf(HasSubstr("ids.json"), HasSubstr("is not a whole number")));
  }
  EXPECT_THROW(Json::parse("9223372036854775808").get<int64_t>(), WholeNumberError);
}

TEST(Safetensors, RefusesNegativeDimensionsWhoseProductIsRight) {
  const test::TempFolder folder;
  const std::string header =
      R"({"x": {"dtype": "F32", "shape": [-1, -1], "data_offsets": [0, 4]}})";
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size());
  const fs::path file = folder.write("x.safetensors", length + header + "1234");
  EXPECT_THAT(test::refusal_of([&] { formats::SafetensorsReader{file}; }),
              HasSubstr("negative dimension"));
}

}  // namespace
}  // namespace headroom
