import { inspect } from 'lowtorch';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { OpenModel } from '../ui/model.ts';
import { useWork } from '../ui/work.ts';
import type { Graph } from './tree.ts';

export type Converted = ReturnType<typeof useConverted>;

/** The ONNX graph of a model, made once it is needed. It is null if the model does not convert at this opset. */
export function useConverted({ source, options }: OpenModel, opset: number, isNeeded: boolean) {
  // A fuller inspection of the same model converts to the same graph.
  const job = useMemo(
    () => ({}),
    [source, options.externalData, options.method, JSON.stringify(options.inputs), opset],
  );
  const started = useRef<object>(undefined);
  const work = useWork<{ job: object; graph: Graph | null; reasons: string[] }>();

  function start() {
    started.current = job;
    work.start(async (controls) => {
      const { converted, opsets } = await inspect(source, { ...options, ...controls, opset });
      const blockers = opsets.find((support) => support.opset === opset)?.blockers ?? [];
      const reasons = blockers.map(({ operator, modules }) => {
        const places = modules.filter(Boolean);
        return places.length > 0 ? `${operator} in ${places.slice(0, 3).join(', ')}` : operator;
      });
      return { job, graph: converted ?? null, reasons };
    });
  }
  useEffect(() => {
    if (isNeeded && started.current !== job) start();
  }, [job, isNeeded]);

  const result = work.result?.job === job ? work.result : undefined;
  return { graph: result?.graph, reasons: result?.reasons ?? [], opset, work, start };
}
