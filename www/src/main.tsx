import { render } from 'preact';
import { App } from './page/App.tsx';

render(<App />, document.getElementById('app') as HTMLElement);
