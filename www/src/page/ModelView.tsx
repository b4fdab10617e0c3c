import { inspect, type ModelInfo } from 'lowtorch';
import { useEffect, useState } from 'preact/hooks';
import { GraphView } from '../graph/GraphView.tsx';
import { Overview } from '../overview/Overview.tsx';
import { TryIt } from '../try/TryIt.tsx';
import { Status } from '../ui/Status.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { useWork } from '../ui/work.ts';

export function ModelView({ file }: { file: File; onCancel(): void }) {
  const [tab, setTab] = useState('Overview');
  const opening = useWork<ModelInfo>();
  useEffect(() => opening.start((controls) => inspect(file, controls)), [file]);
  if (!opening.result) return <Status work={opening} doing="Opening" failed="This file did not open" />;
  const model = { name: file.name, source: file, options: {}, info: opening.result };
  const panels = {
    Overview: <Overview model={model} />,
    Graph: <GraphView model={model} opset={18} />,
    'Try it': <TryIt model={model} />,
  };
  return <Tabs<string> panels={panels} current={tab} onChange={setTab} />;
}
