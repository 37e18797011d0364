#include "tests/unit/report/browser.h"

#include "base/process.h"
#include "tests/support/files.h"

namespace headroom::test {
namespace {

// The policy keeps a faulty page from reaching anything, and tells of the attempt.
constexpr std::string_view kWatch = R"(<head>
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
addEventListener("load", () => setTimeout(() => {
  let answer = null;
  try { answer = question(); } catch (error) { faults.push(String(error)); }
  const holder = Object.assign(document.createElement("script"), {type: "text/plain"});
  holder.textContent = JSON.stringify({faults, answer}).replaceAll("<", "\\u003c");
  document.documentElement.replaceChildren(holder);
}, 50));
function question() {)";

}  // namespace

std::string find_browser() {
  for (const char* name :
       {"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"}) {
    if (run_program({"sh", "-c", shell_words({"command", "-v", name})}).status == 0) return name;
  }
  return "";
}

Json ask_browser(const std::string& page, const std::string& question, int width) {
  const TempFolder folder;
  std::string watched = page;
  watched.replace(page.find("<head>"), 6, std::string(kWatch) + question + "}</script>");
  // Chromium's sandbox does not start as root.
  const std::string document =
      run_program({"timeout", "120", find_browser(), "--headless", "--no-sandbox", "--disable-gpu",
                   "--disable-background-networking", "--disable-dev-shm-usage",
                   "--user-data-dir=" + (folder / "profile").string(), "--virtual-time-budget=2000",
                   fmt::format("--window-size={},900", width), "--dump-dom",
                   "file://" + folder.write("page.html", watched).string()},
                  true)
          .output;
  const size_t start = document.find(R"({"faults")");
  if (start == std::string::npos) fail("the browser gave no answer: {:.300}", document);
  const Json result = Json::parse(document.substr(start, document.rfind("</script>") - start));
  EXPECT_EQ(result["faults"], Json::array());
  return result["answer"];
}

}  // namespace headroom::test
