// Runs before the body is parsed, so that the browser never lays out what will be hidden.
document.documentElement.className = 'js loading';
