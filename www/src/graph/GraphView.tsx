import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { forPage } from '../ui/messages.ts';
import { lacksInputs, type OpenModel, stemOf } from '../ui/model.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { Status } from '../ui/Status.tsx';
import { Canvas } from './Canvas.tsx';
import { type Converted, useConverted } from './converted.ts';
import { Details, Legend, NodeLinks, nameOf } from './Details.tsx';
import { type Explorer, useExplorer } from './explorer.ts';
import { printableLines } from './labels.ts';
import { readable } from './readable.ts';
import { type GraphNode, nodeKey, search } from './tree.ts';

type Side = 'source' | 'onnx';

const MAX_REASONS = 8;

export function GraphView({ model, opset }: { model: OpenModel; opset: number }) {
  const { outputs, format } = model.info;
  const graph = useMemo(() => readable(model.info.graph, model), [model.info]);
  const [side, setSide] = useState<Side>('source');
  const [query, setQuery] = useState('');
  const source = useExplorer(
    graph,
    format !== 'onnx' && outputs.length === graph.outputs.length ? outputs.map(({ name }) => name) : undefined,
  );
  const sourceNode = usePicked(source).node;
  const canConvert = !model.missing?.length && !lacksInputs(model);
  const converted = useConverted(model, opset, canConvert && (side === 'onnx' || sourceNode !== undefined));
  const convertedGraph = useMemo(
    () => (converted.graph ? readable(converted.graph, model) : undefined),
    [converted.graph],
  );
  const onnx = useExplorer(convertedGraph);
  const explorers = { source, onnx };
  const explorer = explorers[side];
  const { drawing, work } = explorer;
  const { item, node } = usePicked(explorer);

  const found = useMemo(() => (drawing ? search(drawing.graph, drawing.items, query) : []), [drawing?.items, query]);
  const hits = useMemo(() => new Set(found), [found]);
  const unsupported = useMemo(
    () => drawing?.graph.nodes.filter((node) => !node.supported).map((node) => nodeKey(node.name)) ?? [],
    [drawing?.graph],
  );
  const hasGroups = useMemo(() => drawing?.items.some(({ held }) => held > 0), [drawing?.items]);
  // Enter may come before the first layout, when nothing can be found yet.
  const [earlyStep, setEarlyStep] = useState<1 | -1>();
  useEffect(() => {
    if (!drawing || !earlyStep) return;
    setEarlyStep(undefined);
    step(found, earlyStep);
  }, [drawing, earlyStep]);
  // On a narrow screen the details lie below the graph. They are brought into view once they are rendered.
  const details = useRef<HTMLElement>(null);
  const [taps, setTaps] = useState(0);
  useEffect(() => {
    const panel = details.current;
    if (!panel || taps === 0) return;
    panel.scrollTo(0, 0);
    if (panel.offsetLeft < panel.offsetWidth / 2) panel.scrollIntoView({ block: 'nearest' });
  }, [taps]);
  const onTapped = () => setTaps(taps + 1);
  if (format === 'checkpoint') return <p class="notice">This file holds weights and no graph.</p>;

  const position = found.indexOf(explorer.picked ?? '');
  function step(keys: string[], by: 1 | -1) {
    const current = keys.indexOf(explorer.picked ?? '');
    const key = keys.at(by > 0 ? (current + 1) % keys.length : Math.max(current, 0) - 1);
    if (key !== undefined) explorer.show(key);
  }
  const findNext = (by: 1 | -1) => (drawing ? step(found, by) : setEarlyStep(by));
  const showIn = (side: Side) => (key: string) => {
    setSide(side);
    explorers[side].show(key);
  };
  function relatives({ name, origins, caller }: GraphNode) {
    if (side === 'onnx') {
      const nodes = graph.nodes.filter((other) => origins.includes(other.name));
      return <NodeLinks title="Came from" nodes={nodes} onShow={showIn('source')} />;
    }
    if (!convertedGraph) return <Conversion model={model} converted={converted} />;
    const nodes = convertedGraph.nodes.filter((other) => other.origins.includes(caller ?? name));
    if (nodes.length === 0) return <p class="muted">It has no ONNX node of its own: it was folded away or merged.</p>;
    return (
      <NodeLinks title={caller === undefined ? 'Became' : 'Its call became'} nodes={nodes} onShow={showIn('onnx')} />
    );
  }

  return (
    <div class="graph stack">
      <div class="row graph-tools">
        <Segmented<Side>
          label="Graph to show"
          choices={{ source: format === 'onnx' ? 'File' : 'ATen', onnx: 'ONNX' }}
          value={side}
          onChange={setSide}
        />
        <div class="graph-search">
          <input
            type="search"
            aria-label="Search the graph"
            placeholder="Find a node, module, weight or value"
            value={query}
            onInput={({ currentTarget }) => setQuery(currentTarget.value)}
            onKeyDown={({ key, shiftKey }) => key === 'Enter' && findNext(shiftKey ? -1 : 1)}
          />
          <output class="muted" aria-label="Matches">
            {query.trim() && (position < 0 ? `${found.length} found` : `${position + 1} of ${found.length}`)}
          </output>
          <button
            type="button"
            class="quiet"
            aria-label="Previous match"
            disabled={found.length === 0}
            onClick={() => step(found, -1)}
          >
            ↑
          </button>
          <button
            type="button"
            class="quiet"
            aria-label="Next match"
            disabled={found.length === 0}
            onClick={() => step(found, 1)}
          >
            ↓
          </button>
        </div>
        {unsupported.length > 0 && (
          <button type="button" class="graph-unsupported" onClick={() => step(unsupported, 1)}>
            ⚠ Next unsupported ({unsupported.length})
          </button>
        )}
        <button type="button" disabled={!hasGroups} onClick={explorer.unfoldAll}>
          Unfold all
        </button>
        <button type="button" disabled={!hasGroups} onClick={explorer.foldAll}>
          Fold all
        </button>
        <button
          type="button"
          disabled={!drawing}
          onClick={() => explorer.saveAs(`${stemOf(model)}${side === 'onnx' ? '.onnx' : ''}.svg`)}
        >
          Save as SVG
        </button>
      </div>
      <div class="graph-panes" aria-busy={work.busy || (side === 'onnx' && converted.work.busy)}>
        <Canvas explorer={source} hits={hits} hidden={side !== 'source'} onTapped={onTapped} />
        <Canvas explorer={onnx} hits={hits} hidden={side !== 'onnx'} onTapped={onTapped} />
        <div class="graph-status">
          {side === 'onnx' && !converted.graph ? (
            <Conversion model={model} converted={converted} />
          ) : (
            <Status
              work={work}
              doing="Laying out"
              failed="The graph could not be drawn"
              retry={drawing ? undefined : explorer.redraw}
            />
          )}
          <Status work={explorer.saving} doing="Saving" failed="The graph was not saved" />
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which takes the focus by keyboard. */}
        <section ref={details} class="graph-details" aria-label="Details" tabIndex={0}>
          {drawing && item ? (
            <Details explorer={explorer} drawing={drawing} item={item}>
              {node && relatives(node)}
            </Details>
          ) : (
            <Legend />
          )}
        </section>
      </div>
      <span class="visually-hidden" aria-live="polite">
        {item && `${item.kind} ${nameOf(item)}`}
        {item &&
          item.held > 0 &&
          item.kind !== 'subgraph' &&
          (drawing?.unfolded.includes(item.key) ? ', unfolded' : ', folded')}
        {item && item.unsupported > 0 && ', unsupported'}
      </span>
    </div>
  );
}

function usePicked({ drawing, picked }: Explorer) {
  const item = useMemo(() => drawing?.items.find(({ key }) => key === picked), [drawing?.items, picked]);
  return { item, node: item?.kind === 'node' ? drawing?.graph.nodes[item.index] : undefined };
}

/** Why there is no ONNX graph, or none yet. */
function Conversion({ model, converted }: { model: OpenModel; converted: Converted }) {
  const { graph, reasons, opset, work, start } = converted;
  if (model.missing?.length)
    return <p class="notice">There is no ONNX graph until the files of weights are dropped.</p>;
  if (lacksInputs(model)) return <p class="notice">There is no ONNX graph until the model's inputs are described.</p>;
  if (graph === null) {
    const more = reasons.length > MAX_REASONS ? [`and ${reasons.length - MAX_REASONS} more`] : [];
    return (
      <div class="notice warn">
        <strong>This model does not convert at opset {opset}</strong>
        <p>{[...reasons.slice(0, MAX_REASONS).map(forPage).map(printableLines), ...more].join('\n')}</p>
      </div>
    );
  }
  return <Status work={work} doing="Converting" failed="This model did not convert" retry={start} />;
}
