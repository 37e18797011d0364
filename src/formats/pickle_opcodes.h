#pragma once

#include <cstdint>

namespace headroom::formats {

// The instructions that Python writes with protocols 2 to 5. A digit at the end of a name is the
// size in bytes of the operand, or of the operand's length prefix.
enum class Opcode : uint8_t {
  kProtocol = 0x80,
  kFrame = 0x95,
  kStop = '.',
  kMark = '(',
  kPop = '0',
  kPopToMark = '1',

  kRemember1 = 'q',
  kRemember4 = 'r',
  kRememberNext = 0x94,
  kRecall1 = 'h',
  kRecall4 = 'j',

  kNone = 'N',
  kTrue = 0x88,
  kFalse = 0x89,
  kUnsigned1 = 'K',
  kUnsigned2 = 'M',
  kSigned4 = 'J',
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kFloat = 'G',
  kText1 = 0x8c,
  kText4 = 'X',
  kText8 = 0x8d,
  kOldText1 = 'U',
  kOldText4 = 'T',
  kBytes1 = 'C',
  kBytes4 = 'B',
  kBytes8 = 0x8e,
  kByteArray8 = 0x96,

  kEmptyTuple = ')',
  kTupleOfOne = 0x85,
  kTupleOfTwo = 0x86,
  kTupleOfThree = 0x87,
  kTuple = 't',
  kEmptyList = ']',
  kAppend = 'a',
  kAppendMany = 'e',
  kEmptySet = 0x8f,
  kAddMany = 0x90,
  kFrozenSet = 0x91,
  kEmptyDictionary = '}',
  kSetItem = 's',
  kSetItems = 'u',

  kName = 'c',
  kNameFromStack = 0x93,
  kCall = 'R',
  kNew = 0x81,
  kNewWithKeywords = 0x92,
  kSetState = 'b',
  kPersistentId = 'Q',
};

}  // namespace headroom::formats
