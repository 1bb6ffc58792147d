#pragma once

// How the library is compiled and linked. docs/contributing.md says when to use each macro.

/// All names are in an inline namespace of the release, so that two releases in one process share no symbol.
#define ROOFLINE_RELEASE v0_3_0
// clang-format off
#define ROOFLINE_BEGIN_NAMESPACE namespace roofline { inline namespace ROOFLINE_RELEASE {
#define ROOFLINE_END_NAMESPACE }}
// clang-format on

/// Keeps a symbol inside its shared library. Otherwise the dynamic linker gives all plug-ins the first copy it sees.
#if defined(__GNUC__) && !defined(_WIN32)
#define ROOFLINE_LOCAL __attribute__((visibility("hidden")))
#else
#define ROOFLINE_LOCAL
#endif

/// Marks a member function whose result points into its object, so that a compiler can warn when that is a temporary.
#if defined(__has_cpp_attribute) && !defined(__NVCC__)
#if __has_cpp_attribute(clang::lifetimebound)
#define ROOFLINE_LIFETIME_BOUND [[clang::lifetimebound]]
#elif __has_cpp_attribute(msvc::lifetimebound)
#define ROOFLINE_LIFETIME_BOUND [[msvc::lifetimebound]]
#endif
#endif
#ifndef ROOFLINE_LIFETIME_BOUND
#define ROOFLINE_LIFETIME_BOUND
#endif

// The heavy functions have two forms: defined in the headers, or compiled once in roofline::compiled, whose
// users get ROOFLINE_COMPILED. Each form has its own namespace, so a call can never reach the other one.
// Types belong to neither, and pass freely between files of both forms.
#ifdef ROOFLINE_COMPILED
#define ROOFLINE_FORM compiled
#else
#define ROOFLINE_FORM header_only
#endif
// clang-format off
#define ROOFLINE_BEGIN_FORM inline namespace ROOFLINE_FORM ROOFLINE_LOCAL {
#define ROOFLINE_END_FORM }
// clang-format on

// They run on the host alone, so nvcc's pass for the device needs only their declarations.
#if (!defined(ROOFLINE_COMPILED) && !defined(__CUDA_ARCH__)) || defined(ROOFLINE_BUILDING_COMPILED)
#define ROOFLINE_WITH_DEFINITIONS 1
#else
#define ROOFLINE_WITH_DEFINITIONS 0
#endif

/// Stands in place of `inline`. An inline function instantiates every template that it uses in each file that
/// includes it, whereas a template does so only in the files that call it.
#define ROOFLINE_LAZY template <class = void>

// These enclose the definitions of functions that were declared between ROOFLINE_BEGIN_FORM and ROOFLINE_END_FORM.
// In the headers each becomes the friend of a class template. A friend is instantiated only where it is used, and yet
// is an ordinary function, whose address can be taken.
// clang-format off
#ifdef ROOFLINE_BUILDING_COMPILED
#define ROOFLINE_BEGIN_DEFINITIONS(Name) ROOFLINE_BEGIN_FORM
#define ROOFLINE_DEFINITION
#define ROOFLINE_END_DEFINITIONS(Name) ROOFLINE_END_FORM
#elif defined(__CUDACC__)  // whose front end crashes on several such friends
#define ROOFLINE_BEGIN_DEFINITIONS(Name) ROOFLINE_BEGIN_FORM
#define ROOFLINE_DEFINITION inline
#define ROOFLINE_END_DEFINITIONS(Name) ROOFLINE_END_FORM
#else
#define ROOFLINE_BEGIN_DEFINITIONS(Name) ROOFLINE_BEGIN_FORM template <class> struct DefinitionsOf##Name {
#define ROOFLINE_DEFINITION friend
#define ROOFLINE_END_DEFINITIONS(Name) }; static_assert(sizeof(DefinitionsOf##Name<void>) > 0); ROOFLINE_END_FORM
#endif
// clang-format on
