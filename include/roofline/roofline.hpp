#pragma once

// Everything that is header-only. Files and reports are in io.hpp and report.hpp.

#include <roofline/devices.hpp>
#include <roofline/op.hpp>
#include <roofline/place.hpp>
#include <roofline/predict.hpp>
#include <roofline/version.hpp>
