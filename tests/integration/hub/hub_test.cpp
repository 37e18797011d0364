#include "io/names.h"
#include "tests/integration/hub/stand_in.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr const char* kName = "hf://owner/name";
constexpr const char* kToken = "hf_madeUpForThisTest";

class Hub : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    folder.write("small.yaml", kSmallWav2vec2);
    publish("first");
    server.files["flax_model.msgpack"] = server.files["README.md"] = "not needed";
    setenv("HF_ENDPOINT", server.hub.url().c_str(), 1);
    setenv("HF_HOME", at("home").c_str(), 1);
    setenv("HF_TOKEN", kToken, 1);
    setenv("no_proxy", "*", 1);
    for (const char* name : {"HF_HUB_CACHE", "HF_HUB_OFFLINE"}) unsetenv(name);
  }

  void publish(const std::string& name, const std::string& seed = "1") {
    train(0, name + ".run", {"model.head=ctc", "train.steps=1", "train.seed=" + seed});
    ASSERT_EQ(run(0, {"export", at(name + ".run"), "--format=hf", "--out", at(name)}).status, 0);
    for (const fs::path& file : io::list(folder / name))
      server.files[file.filename()] = contents_of(file);
  }
  Finished eval(const std::string& model = kName, int ranks = 0) const {
    return run(ranks, {"eval", model, at("valid.jsonl"), "device=cpu"});
  }
  void expect_model(const Finished& finished, const std::string& name = "first") const {
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_EQ(finished.out, eval(at(name)).out);
  }
  fs::path cached(const fs::path& path) const {
    return folder / "home/hub/models--owner--name" / path;
  }

  StandInHub server;
};

TEST_F(Hub, OneRankDownloadsWhatIsNeededAndOnlyTheHubSeesTheToken) {
  expect_model(eval(kName, 3));
  const std::vector<HttpRequest> stored = server.storage.take_requests();
  ASSERT_THAT(stored, SizeIs(1));
  EXPECT_EQ(stored[0].target, "/model.safetensors");
  EXPECT_EQ(stored[0].authorization, "");
  const std::vector<HttpRequest> asked = server.hub.take_requests();
  EXPECT_THAT(asked, Each(Field(&HttpRequest::authorization, std::string("Bearer ") + kToken)));
  EXPECT_EQ(std::ranges::count(asked, "/api/models/owner/name/revision/main", &HttpRequest::target),
            1);
  EXPECT_EQ(contents_of(cached("refs/main")), server.commit);
  EXPECT_EQ(fs::read_symlink(cached("snapshots") / server.commit / "config.json").parent_path(),
            "../../blobs");

  expect_model(eval(std::string(kName) + "@" + server.commit));
  setenv("HF_HUB_OFFLINE", "1", 1);
  expect_model(eval());
  EXPECT_THAT(eval("hf://owner/other").log, HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_THAT(server.hub.take_requests(), IsEmpty());
}

TEST_F(Hub, ABrokenDownloadGoesOnInThisProcessAndInTheNext) {
  int replies = 0;
  server.spoil_weights = [&](HttpReply& reply) { reply.sent = ++replies <= 2 ? 1000 : 0; };
  const Finished broken = eval();
  EXPECT_EQ(broken.status, 76) << broken.log;
  EXPECT_FALSE(fs::exists(cached("refs/main")));
  EXPECT_EQ(server.storage.take_requests().at(1).range, "bytes=1000-");
  server.spoil_weights = [](HttpReply&) {};
  expect_model(eval());
  EXPECT_THAT(server.storage.take_requests(),
              testing::ElementsAre(Field(&HttpRequest::range, "bytes=2000-")));
}

TEST_F(Hub, AServerWithoutRangesStartsAgain) {
  server.storage_has_ranges = false;
  server.spoil_weights = [replies = 0](HttpReply& reply) mutable {
    reply.sent = ++replies == 1 ? 1000 : SIZE_MAX;
  };
  expect_model(eval());
}

TEST_F(Hub, ACorruptDownloadIsRefusedAndNotKept) {
  server.spoil_weights = [](HttpReply& reply) { reply.body.back() ^= 1; };
  const Finished refused = eval();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, AllOf(HasSubstr("model.safetensors"), HasSubstr("checksum")));
  server.spoil_weights = [](HttpReply&) {};
  expect_model(eval());
}

TEST_F(Hub, NoNameLeavesTheCache) {
  const std::string weights = server.files.extract("model.safetensors").mapped();
  server.files["../../../../escaped"] = server.files["../../../../escaped.nemo"] = weights;
  server.files["model.safetensors.index.json"] = R"({"weight_map": {"x": "../../../../escaped"}})";
  EXPECT_THAT(eval().log, HasSubstr("outside its folder"));

  fs::remove_all(folder / "home");
  server.files["model.safetensors"] = weights;
  server.spoil_description = [](HttpReply& reply) { reply.headers["ETag"] = "../../../escaped"; };
  EXPECT_THAT(eval().log, HasSubstr("does not answer as the hub does"));
  server.commit = "../../../escaped";
  EXPECT_THAT(eval().log, HasSubstr("does not answer as the hub does"));
  for (const char* name :
       {"hf://owner/name@../../../escaped", "hf://../escaped", "hf://owner", "hf://a/b/c"})
    EXPECT_THAT(eval(name).log, HasSubstr("no name of a model")) << name;
  for (const fs::path& path : fs::recursive_directory_iterator(folder.path()))
    EXPECT_THAT(path.string(), Not(HasSubstr("escaped")));
  EXPECT_THAT(server.storage.take_requests(), IsEmpty());
}

TEST_F(Hub, SaysWhatIsWrongWithAName) {
  const Finished bare = eval("owner/name");
  EXPECT_EQ(bare.status, 2);
  EXPECT_THAT(bare.log, HasSubstr("write hf://owner/name"));
  EXPECT_THAT(server.hub.take_requests(), IsEmpty());
  EXPECT_THAT(eval("hf://owner/name@v9").log, HasSubstr("no revision v9"));
  EXPECT_THAT(eval("hf://owner/other").log,
              AllOf(HasSubstr("private or gated"), Not(HasSubstr(kToken))));
  server.files["config.json"] = R"({"model_type": "bert"})";
  EXPECT_THAT(eval().log, HasSubstr("neither one .nemo file nor"));
  EXPECT_THAT(server.storage.take_requests(), IsEmpty());
}

TEST_F(Hub, ARunRecordsTheCommitAndResumesWhateverIsPublishedSince) {
  const std::string pinned = std::string(kName) + "@" + server.commit;
  const Words keys = {std::string("model.init=") + kName, "model.head=ctc", "train.steps=3"};
  const Finished submitted =
      run(0, Words{"submit", at("small.yaml"), "data.train=" + at("train.jsonl"), "--out",
                   at("run"), "--nodes=1", "--dry-run"} +
                 keys);
  ASSERT_EQ(submitted.status, 0) << submitted.log;
  EXPECT_THAT(submitted.out, AllOf(HasSubstr(pinned), Not(HasSubstr(kToken))));
  EXPECT_THAT(server.storage.take_requests(), SizeIs(1));

  ASSERT_EQ(run(2, training("run") + keys + Words{"train.stop_after=1"}).status, 75);
  publish("second", "2");
  server.commit = std::string(40, 'b');
  server.hub.take_requests();
  train(2, "run", keys);
  EXPECT_THAT(server.hub.take_requests(), IsEmpty());
  EXPECT_THAT(contents_of(folder / "run/config.yaml"),
              AllOf(HasSubstr(pinned), Not(HasSubstr(kToken))));
  expect_model(eval(), "second");
}

TEST_F(Hub, TheCacheServesWhenTheHubIsDown) {
  expect_model(eval());
  const LocalServer down([](const HttpRequest&) { return HttpReply{503}; });
  setenv("HF_ENDPOINT", down.url().c_str(), 1);
  const Finished finished = eval();
  expect_model(finished);
  EXPECT_THAT(finished.log, HasSubstr("the cached copy"));
}

}  // namespace
}  // namespace headroom::test
