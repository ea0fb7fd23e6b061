/* Prints the row of layouts.go for the CPython whose headers it is compiled with. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>
#if PY_MINOR_VERSION == 8
#include <internal/pycore_pystate.h>
#else
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#include <frameobject.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf("%s: %zu, ", #name, (size_t)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))
#define PUBLISHED(name, field) FIELD(name, _Py_DebugOffsets, field)

int main(void) {
#if PY_MINOR_VERSION >= 13
    PUBLISHED(firstInterpreter, runtime_state.interpreters_head);
    PUBLISHED(nextInterpreter, interpreter_state.next);
    PUBLISHED(firstThread, interpreter_state.threads_head);
    PUBLISHED(nextThread, thread_state.next);
    PUBLISHED(pthread, thread_state.thread_id);
    PUBLISHED(threadID, thread_state.native_thread_id);
    PUBLISHED(frame, thread_state.current_frame);
    PUBLISHED(caller, interpreter_frame.previous);
    PUBLISHED(code, interpreter_frame.executable);
    PUBLISHED(instruction, interpreter_frame.instr_ptr);
    PUBLISHED(owner, interpreter_frame.owner);
    PUBLISHED(instructions, code_object.co_code_adaptive);
    PUBLISHED(lines, code_object.linetable);
    PUBLISHED(file, code_object.filename);
    PUBLISHED(name, code_object.name);
    PUBLISHED(firstLine, code_object.firstlineno);
    PUBLISHED(objectType, pyobject.ob_type);
    PUBLISHED(typeName, type_object.tp_name);
    PUBLISHED(size, bytes_object.ob_size);
    PUBLISHED(bytes, bytes_object.ob_sval);
    PUBLISHED(textState, unicode_object.state);
    PUBLISHED(ascii, unicode_object.asciiobject_size);
    PUBLISHED(freeThreaded, free_threaded);
#if PY_MINOR_VERSION >= 14
    PUBLISHED(copies, code_object.co_tlbc);
    PUBLISHED(copyIndex, interpreter_frame.tlbc_index);
#endif
#else
    FIELD(firstInterpreter, _PyRuntimeState, interpreters.head);
    FIELD(nextInterpreter, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
    FIELD(firstThread, PyInterpreterState, threads.head);
#else
    FIELD(firstThread, PyInterpreterState, tstate_head);
#endif
    FIELD(nextThread, PyThreadState, next);
    FIELD(pthread, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
    FIELD(threadID, PyThreadState, native_thread_id);
    FIELD(frame, PyThreadState, cframe);
    FIELD(innerFrame, _PyCFrame, current_frame);
    FIELD(caller, _PyInterpreterFrame, previous);
    FIELD(code, _PyInterpreterFrame, f_code);
    FIELD(instruction, _PyInterpreterFrame, prev_instr);
    FIELD(owner, _PyInterpreterFrame, owner);
    FIELD(instructions, PyCodeObject, co_code_adaptive);
#else
    FIELD(frame, PyThreadState, frame);
    FIELD(caller, PyFrameObject, f_back);
    FIELD(code, PyFrameObject, f_code);
    FIELD(instruction, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 10
    FIELD(lines, PyCodeObject, co_linetable);
#else
    FIELD(lines, PyCodeObject, co_lnotab);
#endif
    FIELD(file, PyCodeObject, co_filename);
    FIELD(name, PyCodeObject, co_name);
    FIELD(flags, PyCodeObject, co_flags);
    FIELD(firstLine, PyCodeObject, co_firstlineno);
    FIELD(objectType, PyObject, ob_type);
    FIELD(typeName, PyTypeObject, tp_name);
    FIELD(size, PyVarObject, ob_size);
    FIELD(bytes, PyBytesObject, ob_sval);
    FIELD(textState, PyASCIIObject, state);
    VALUE(ascii, sizeof(PyASCIIObject));
#endif
    VALUE(wideExtra, sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject));
    return 0;
}
