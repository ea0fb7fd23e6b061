package python

// layouts has a row for each minor version of Python 3, as testdata/layout.c prints it. A test compares them.
func layouts() map[int]layout {
	return map[int]layout{
		8: {
			firstInterpreter: 32, nextInterpreter: 0, firstThread: 8, nextThread: 8, pthread: 176, frame: 24, caller: 24,
			code:        32,
			instruction: 104, lines: 120, file: 104, name: 112, firstLine: 40, objectType: 8, typeName: 24, size: 16, bytes: 32,
			textState: 32, ascii: 48, flags: 36, wideExtra: 24,
		},
		9: {
			firstInterpreter: 32, nextInterpreter: 0, firstThread: 8, nextThread: 8, pthread: 176, frame: 24, caller: 24,
			code:        32,
			instruction: 104, lines: 120, file: 104, name: 112, firstLine: 40, objectType: 8, typeName: 24, size: 16, bytes: 32,
			textState: 32, ascii: 48, flags: 36, wideExtra: 24,
		},
		10: {
			firstInterpreter: 32, nextInterpreter: 0, firstThread: 8, nextThread: 8, pthread: 176, frame: 24, caller: 24,
			code:        32,
			instruction: 96, lines: 120, file: 104, name: 112, firstLine: 40, objectType: 8, typeName: 24, size: 16, bytes: 32,
			textState: 32, ascii: 48, flags: 36, wideExtra: 24,
		},
		11: {
			firstInterpreter: 40, nextInterpreter: 0, firstThread: 16, nextThread: 8, pthread: 152, threadID: 160, frame: 56,
			innerFrame: 8, caller: 48, code: 32, instruction: 56, owner: 69, instructions: 184, lines: 136, file: 112, name: 120,
			firstLine: 72, objectType: 8, typeName: 24, size: 16, bytes: 32, textState: 32, ascii: 48, flags: 48, wideExtra: 24,
		},
		12: {
			firstInterpreter: 40, nextInterpreter: 0, firstThread: 72, nextThread: 8, pthread: 136, threadID: 144, frame: 56,
			innerFrame: 0, caller: 8, code: 0, instruction: 56, owner: 70, instructions: 192, lines: 136, file: 112, name: 120,
			firstLine: 68, objectType: 8, typeName: 24, size: 16, bytes: 32, textState: 32, ascii: 40, flags: 48, wideExtra: 16,
		},
		13: {
			firstInterpreter: 40, nextInterpreter: 64, firstThread: 72, nextThread: 168, pthread: 192, threadID: 200, frame: 184,
			caller: 232, code: 240, instruction: 248, owner: 264, instructions: 344, lines: 304, file: 280, name: 288,
			firstLine:  312,
			objectType: 360, typeName: 376, size: 520, bytes: 528, textState: 544, ascii: 560, freeThreaded: 16, wideExtra: 16,
		},
		14: {
			firstInterpreter: 40, nextInterpreter: 64, firstThread: 72, nextThread: 192, pthread: 216, threadID: 224, frame: 208,
			caller: 256, code: 264, instruction: 272, owner: 288, instructions: 384, lines: 344, file: 320, name: 328,
			firstLine:  352,
			objectType: 408, typeName: 424, size: 600, bytes: 608, textState: 624, ascii: 640, freeThreaded: 16,
			copies: 392, copyIndex: 304, wideExtra: 16,
		},
	}
}
