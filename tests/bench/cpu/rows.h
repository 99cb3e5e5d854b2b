#pragma once

#include "tests/bench/cpu/plan.h"
#include "tests/bench/cpu/results.h"

// Each adds the rows that it is named for, if the plan wants them.
namespace profd::testing {

// The rows cost, inlines, storage and memory, which share their runs.
void MeasureCosts(const BenchPlan& plan, BenchResults& results);

void MeasureSlowdown(const BenchPlan& plan, BenchResults& results);
void MeasurePingPong(const BenchPlan& plan, BenchResults& results);

void MeasureRate(const BenchPlan& plan, BenchResults& results);
void MeasureAttach(const BenchPlan& plan, BenchResults& results);
void MeasureFetch(const BenchPlan& plan, BenchResults& results);
void MeasureIdle(const BenchPlan& plan, BenchResults& results);

}  // namespace profd::testing
