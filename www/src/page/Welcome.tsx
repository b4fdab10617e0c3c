import { DigitPad } from '../example/DigitPad.tsx';
import { Card } from '../ui/Card.tsx';
import { FileButton } from '../ui/FileButton.tsx';

const EXPORT_RECIPE = `model.eval()
program = torch.export.export(model, (example_input,))
torch.export.save(program, "model.pt2")`;

export function Welcome({ onFiles }: { onFiles(files: [File, ...File[]]): void }) {
  return (
    <>
      <div class="hero">
        <h1>
          PyTorch to ONNX, <em>in your browser</em>
        </h1>
        <p class="muted">See inside a PyTorch model, run it and convert it to ONNX, without Python or an upload.</p>
      </div>
      <div class="welcome">
        <div class="start">
          <FileButton class="drop-zone" multiple onFiles={onFiles}>
            <svg viewBox="0 0 24 24" width="30" height="30" aria-hidden="true">
              <path d="M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 16v2a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2v-2" />
            </svg>
            <strong>Drop a model here</strong>
            <span class="muted">.pt2, TorchScript or .onnx, alone or in its folder</span>
            <span class="button primary">Choose a file</span>
          </FileButton>
          <FileButton isForFolder onFiles={onFiles}>
            Choose a folder
          </FileButton>
          <Card title="How to make a .pt2 file">
            <pre>{EXPORT_RECIPE}</pre>
          </Card>
        </div>
        <DigitPad onOpen={(file) => onFiles([file])} />
      </div>
    </>
  );
}
