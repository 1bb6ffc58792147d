#pragma once

// The class Calibration alone.

#include <roofline/detail/prologue.hpp>

#include <roofline/predict/calibration.hpp>

#include <roofline/detail/epilogue.hpp>
