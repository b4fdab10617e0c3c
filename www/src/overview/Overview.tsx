import type { OpenModel } from '../ui/model.ts';

export function Overview({ model }: { model: OpenModel }) {
  return <p>{model.info.producer}</p>;
}
