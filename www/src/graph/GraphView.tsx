import type { OpenModel } from '../ui/model.ts';

export function GraphView({ model }: { model: OpenModel; opset: number }) {
  return <p>{model.info.graph.nodes.length} nodes</p>;
}
