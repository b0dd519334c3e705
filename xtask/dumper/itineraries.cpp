// The latency of each opcode on the CPUs that have an itinerary.
#include "dumper.h"

#include "llvm/MC/MCInstrItineraries.h"

using namespace llvm;
using json::Array;
using json::Object;

Array dumpItineraries(Probe &probe) {
  const TargetInstrInfo &info = probe.instructions();
  Array rows;
  for (const SubtargetSubTypeKV &cpu : probe.subtarget().getAllProcessorDescriptions()) {
    InstrItineraryData itinerary = probe.subtarget().getInstrItineraryForCPU(cpu.Key);
    if (itinerary.isEmpty())
      continue;
    Array latencies;
    for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
      latencies.push_back(itinerary.getStageLatency(info.get(opcode).getSchedClass()));
    rows.push_back(Object{{"cpu", cpu.Key}, {"latencies", std::move(latencies)}});
  }
  return rows;
}
