#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/repeating_task.h"
#include "engine/engine.h"
#include "export/sinks/sink.h"

namespace profd {

// Hands profiles to a sink: one of each watched kind for each interval, and for each target that
// exits. Samples that the sink did not take go into the next interval's. To be used from one
// thread.
class Exporter {
 public:
  // While the sink fails, the status has advice under `topic`.
  Exporter(Engine& engine, const char* topic) : engine_(engine), topic_(topic) {}

  // The new sink goes on where the last one stopped. Null turns exporting off.
  void SetSink(std::unique_ptr<Sink> sink, Duration every);
  // Exports what the sink does not have yet, and stops.
  void Finish();

 private:
  void Poll();
  void SaveEnded();
  // Those that are watched all the time, and not only during a fetch.
  std::vector<v1::Kind> WatchedKinds() const;
  // Of every kind that is kept. Without an `ended` target, it is of all since the last such call.
  void Save(const ProcessGroup* ended);
  absl::Status Write(v1::FetchRequest request, const Sink::Batch& batch);

  Engine& engine_;
  const char* topic_;
  // The rest belongs to the writer while there is one.
  std::unique_ptr<Sink> sink_;
  Duration every_{};
  // The kinds whose samples go to the sink, and the time up to which they have.
  std::map<v1::Kind, MonoTime> saved_until_ = {{v1::KIND_CPU, {}}};
  MonoTime next_due_;
  bool failing_ = false;
  std::optional<RepeatingTask> writer_;
};

}  // namespace profd
