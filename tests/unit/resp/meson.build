c_tests += {
  'resp_request': { 'sources': files('test_request.c'), 'dependencies': [resp] },
  'resp_text': { 'sources': files('test_text.c'), 'dependencies': [resp] },
}
