import { useState } from 'preact/hooks';
import { DropZone } from './DropZone.tsx';
import { ModelView } from './ModelView.tsx';

const EXPORT_RECIPE = `program = torch.export.export(model.eval(), (example_input,))
torch.export.save(program, "model.pt2")`;

export function App() {
  // The count gives each opened file a view of its own, with no state left from the last.
  const [opened, setOpened] = useState<{ file: File; count: number }>();
  const open = (file: File) => setOpened((last) => ({ file, count: (last?.count ?? 0) + 1 }));
  return (
    <>
      <header>
        <span class="brand">lowtorch</span>
        <span class="muted">Your model never leaves this device</span>
      </header>
      <main>
        {!opened && (
          <div class="hero">
            <h1>PyTorch to ONNX, in your browser</h1>
            <p class="muted">Convert an exported model and run it here. No Python, and no upload.</p>
          </div>
        )}
        <DropZone compact={opened !== undefined} onFile={open} />
        {opened ? (
          <ModelView key={opened.count} file={opened.file} onCancel={() => setOpened(undefined)} />
        ) : (
          <section class="card">
            <h2>How to make a .pt2 file</h2>
            <pre>{EXPORT_RECIPE}</pre>
          </section>
        )}
      </main>
    </>
  );
}
