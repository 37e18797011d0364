#include "tests/unit/sources/sources.h"

namespace headroom::data {
namespace {

class Tables : public Corpora {
 protected:
  fs::path table(const std::string& text) const { return folder.write("t.csv", text); }

  std::vector<std::string> texts_of(const std::string& text) const {
    std::vector<std::string> texts;
    for (const Got& got : read_all(table(text))) texts.push_back(got.text + got.problem);
    return texts;
  }
};

TEST_F(Tables, AreReadHoweverASpreadsheetSavedThem) {
  const std::string header = "path,offset,duration,text\n";
  const std::string rows = "a.wav,0.125,0.25,\"yes, \"\"no\"\"\"\na.wav,0.5,,b\n";
  const std::vector<Got> expected = {{"a@0.125", "yes, \"no\"", part(2000, 4000)},
                                     {"a@0.5", "b", part(8000, 8000)}};
  const std::vector<std::string> variants = {
      header + rows,
      "\uFEFF" + replaced(header + rows, "\n", "\r\n"),
      utf16(header + rows),
      gzipped(header + rows),
      "Audio,,,\n[Recorded in May]\n,,,\n\n" + header + rows + ",,,\n",
      "sep=,\n File Name , OFFSET (s),Duration [seconds],\"Transcript\"\n" + rows,
      header + replaced(rows, "\n", ",\n"),
      header + replaced(rows, "\na", "\n" + header + "a"),
      "path;offset;duration;text\na.wav;0,125;0,25;\"yes, \"\"no\"\"\"\na.wav;0,5;;b",
      "path,offset,duration,text\na.wav,\"0,125\",\"0,25\",\"yes,\n\"\"no\"\"\"\na.wav,.5,,b",
      "text\tend_ms\tstart_ms\twav\n\"yes, \"\"no\"\"\"\t375\t125\ta.wav\nb\t\t500\ta.wav",
      "\"path\"|start|end|text\na.wav | 0.125 | 0.375 | yes, \"no\"\na.wav|0.5|1|b"};
  for (const std::string& saved : variants) {
    EXPECT_EQ(read_all(table(saved)), expected) << saved;
  }
}

TEST_F(Tables, ANumberThatReadsTwoWaysIsNotGuessed) {
  write_audio(folder / "a.wav", noise(32000));
  const auto samples = [&](const std::string& text) {
    return read_all(table(text))[0].values.size();
  };
  EXPECT_THAT(problems_of(table("path\tduration\na.wav\t1,250\n")), HasSubstr("read two ways"));
  EXPECT_EQ(samples("path\tduration\na.wav\t1,250\na.wav\t0,5\n"), 20000);
  EXPECT_EQ(samples("path;duration\na.wav;1,250\n"), 20000);
  EXPECT_EQ(samples("path;duration\na.wav;1.250\n"), 20000);
  EXPECT_EQ(samples("path;duration_ms\na.wav;1.250\na.wav;2,5\n"), 20000);
  EXPECT_EQ(samples("path\tduration_ms\na.wav\t1,250.0\n"), 20000);
  EXPECT_THAT(problems_of(table("path;duration\na.wav;1,2,5\n")), HasSubstr("`duration` is 1,2,5"));
}

TEST_F(Tables, ABrokenRowTakesNoOtherWithIt) {
  EXPECT_THAT(texts_of("path,text\na.wav,\"open\na.wav,b\na.wav,c\"\na.wav,d, e\na.wav\n"
                       "a.wav,\xE9\na.wav,\"So\" he said\n,f\n"),
              ElementsAre(HasSubstr(":2: bad row: a quote"), "b", "c\"",
                          HasSubstr(":5: bad row: this row has 3 cells"),
                          HasSubstr(":6: bad row: this row ends before the column `text`"),
                          HasSubstr(":7: bad UTF-8"), "\"So\" he said", HasSubstr("no path")));
}

TEST_F(Tables, WithTabsAQuoteCountsOnlyWhereTheRowThenFits) {
  EXPECT_THAT(texts_of("path\ttext\tnote\na.wav\t\"a\nb\"\t\na.wav\t\"c\td\"\t\na.wav\t\"e\tf\"\n"
                       "a.wav\t\"g\t\na.wav\th\"\t\n"),
              ElementsAre("a b", "c d", "\"e", "\"g", "h\""));
}

TEST_F(Tables, TimesInSamplesMustAgreeWithTheDuration) {
  EXPECT_THAT(problems_of(table("ID,duration,wav,start,stop,wrd\nu,0.75,a.wav,0,8000,x\n")),
              HasSubstr("Give all the times in seconds"));
}

TEST_F(Tables, AHeaderThatCannotBeUsedStops) {
  EXPECT_THAT(why_stopped(table("path,Satz\na.wav,x\n"),
                          {.transcripts = SourceOptions::Transcripts::kUsed}),
              HasSubstr("none of the columns Satz"));
  EXPECT_THAT(why_stopped(table("path,text,Text\na.wav,x,y\n")), HasSubstr("two columns"));
  EXPECT_THAT(why_stopped(table("a.wav,hello\n")), HasSubstr("header names `path` and `text`"));
}

TEST_F(Tables, CommonVoiceIsSplitOnTabsAlone) {
  folder.write("clips/one.mp3", wav());
  EXPECT_THAT(texts_of("client_id\tpath\tsentence_id\tsentence\tup_votes\taccents\n"
                       "c\tone.mp3\t1\t\"Go, he said.\t2\t\n"
                       "c\tone\t2\t\"Stay.\"\t2\n"
                       "c\tone.mp3\t3\t\"A \"\"b\"\".\"\t2\t\n"),
              ElementsAre("\"Go, he said.", "\"Stay.\"", "A \"b\"."));
  EXPECT_THAT(texts_of("filename,text,up_votes,duration\nclips/one.mp3,\"a, b\",1,\n"),
              ElementsAre("a, b"));
}

}  // namespace
}  // namespace headroom::data
