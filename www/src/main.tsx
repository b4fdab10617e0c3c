import { render } from 'preact';
import { keepForOffline } from './offline/register.ts';
import { App } from './page/App.tsx';

render(<App />, document.getElementById('app') as HTMLElement);
keepForOffline();
