#pragma once

// A whole model on one GPU or many: `plan`, `advise` and `search_layouts`. docs/models.md gives the method.

#include <roofline/models.hpp>
#include <roofline/plan/advice.hpp>
#include <roofline/plan/layouts.hpp>
#include <roofline/plan/plan.hpp>
