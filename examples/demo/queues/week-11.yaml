# yaml-language-server: $schema=../../../schemas/queue.schema.json
# Written by `fbr queue create`. Progress is derived from the entries: see `fbr queue status`.
queue_format: 1
targets: [demo]
selection:
  agent_version: '1.1'
  sample: 60
  seed: 0
population:
  size: 180
  after: '2026-03-09T00:01:00.000Z'
  before: '2026-03-14T22:37:00.001Z'
runs:
  - {trace: 185b904d0b6aa5e4e163918f5783e86a, time: '2026-03-14T15:49:00.000Z', reviewers: [qa-1]}
  - {trace: a8b588334792430083f4420912c59b21, time: '2026-03-14T12:51:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 76464d95faff538f126c9d534c1aa652, time: '2026-03-14T11:57:00.000Z', reviewers: [qa-2]}
  - {trace: dd1fb135c8b225ea92c90f9a7dec0cf0, time: '2026-03-14T11:37:00.000Z', reviewers: [qa-1]}
  - {trace: 0db1674eefbe1b4677d6b9efe38f3e0f, time: '2026-03-14T08:46:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 15d09266442a074f11916c3f40ccfd8c, time: '2026-03-14T08:41:00.000Z', reviewers: [qa-2]}
  - {trace: 1ef5a810062005e507897ac3b5f30342, time: '2026-03-14T06:08:00.000Z', reviewers: [qa-1]}
  - {trace: ac5cea2b31299108860cb0f163b92235, time: '2026-03-14T05:52:00.000Z', reviewers: [qa-2]}
  - {trace: 4f7933db7add77fd7414880201e080d9, time: '2026-03-14T03:56:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: cfa1dc621671b022bcbcb763642c3ad7, time: '2026-03-14T02:37:00.000Z', reviewers: [qa-1]}
  - {trace: 110a7876aadfffe9718317643dca75e7, time: '2026-03-13T23:02:00.000Z', reviewers: [qa-2]}
  - {trace: a693b2958a2af9c177ddc0a2a6e047c7, time: '2026-03-13T21:07:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 3c82c8e4fdd6503c3d168b8791031629, time: '2026-03-13T21:03:00.000Z', reviewers: [qa-1]}
  - {trace: d9afdf9f861548487ac24a627dfacd94, time: '2026-03-13T20:45:00.000Z', reviewers: [qa-2]}
  - {trace: ad4027d39d3a05bdcee56acf9dce6063, time: '2026-03-13T18:50:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 2a4bad8f8f4cba1603874c914d57c8c8, time: '2026-03-13T08:25:00.000Z', reviewers: [qa-1]}
  - {trace: 185d83a0a669a3d88b958e46ccf41536, time: '2026-03-13T07:43:00.000Z', reviewers: [qa-2]}
  - {trace: 3a79b6ea16d158964d536956906c5748, time: '2026-03-13T04:45:00.000Z', reviewers: [qa-1]}
  - {trace: 648578b88594c60f527c18b6f2452c00, time: '2026-03-13T02:57:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 2ce9a85b642c2ca710bfe7c44e66cc57, time: '2026-03-13T01:31:00.000Z', reviewers: [qa-2]}
  - {trace: bd7d498be52ec52afece9da3c5af74ce, time: '2026-03-12T23:34:00.000Z', reviewers: [qa-1]}
  - {trace: 311c43c4c24e11fa1f3c4039b2dd56bd, time: '2026-03-12T22:00:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: e6a39a4606bb7dd480ea5766aaf6f94d, time: '2026-03-12T16:33:00.000Z', reviewers: [qa-2]}
  - {trace: 66e8e06aaefa4772ee900526026e729f, time: '2026-03-12T15:43:00.000Z', reviewers: [qa-1]}
  - {trace: 1bd84aec91586ed80a9a7dce4e29141c, time: '2026-03-12T13:09:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: e3b83411d26de3c475bdb78f43abc360, time: '2026-03-12T11:40:00.000Z', reviewers: [qa-2]}
  - {trace: 9288a6bf731382db9db60f6f47398065, time: '2026-03-12T06:06:00.000Z', reviewers: [qa-1]}
  - {trace: a7aac223aa48e80c154ff22738394ef4, time: '2026-03-12T05:19:00.000Z', reviewers: [qa-2]}
  - {trace: 9ba6d28854475789eb3193a9e2d75a89, time: '2026-03-12T01:55:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 1d4c52b3f411c933c5975fa82a809360, time: '2026-03-11T19:00:00.000Z', reviewers: [qa-1]}
  - {trace: b249cd6f10ea0da4f7e482ea338a06af, time: '2026-03-11T18:28:00.000Z', reviewers: [qa-2]}
  - {trace: ce0a2509c1f35eba8d0f1ef198c4bdae, time: '2026-03-11T16:12:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 80f7efd5ee56ad15be5038051123085c, time: '2026-03-11T15:49:00.000Z', reviewers: [qa-1]}
  - {trace: a94d900d6ae02676da626d15f6acf80c, time: '2026-03-11T10:32:00.000Z', reviewers: [qa-2]}
  - {trace: 93de6a465622eb410612ffa2c39fc593, time: '2026-03-11T06:53:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: a0b28d9e407b13f5e290f8fe9493daa3, time: '2026-03-11T06:34:00.000Z', reviewers: [qa-1]}
  - {trace: c22f4872676968cd78740f5674e961a5, time: '2026-03-11T02:22:00.000Z', reviewers: [qa-2]}
  - {trace: 8d8b22eb71742ce84e70e5a8774b667f, time: '2026-03-11T00:59:00.000Z', reviewers: [qa-1]}
  - {trace: 0a0603af6d891d69d22330f3f912cd0d, time: '2026-03-10T22:50:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 90a21099f074ddb706e194756bf59e05, time: '2026-03-10T22:14:00.000Z', reviewers: [qa-2]}
  - {trace: b95743f555ae2c79a2e5646b2c164905, time: '2026-03-10T20:34:00.000Z', reviewers: [qa-1]}
  - {trace: b590c9e9a11f03c27c97934643bcaa3d, time: '2026-03-10T20:13:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 50420155d5ff80e3405602b0c8c68cd6, time: '2026-03-10T18:35:00.000Z', reviewers: [qa-2]}
  - {trace: 60b8ae75fcef496163f9b5baf31c884b, time: '2026-03-10T05:29:00.000Z', reviewers: [qa-1]}
  - {trace: e7fb264becbf31361f9883f1a7a604ee, time: '2026-03-10T05:05:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 6b39f5a8361938f6c568da7503e51cd3, time: '2026-03-10T02:01:00.000Z', reviewers: [qa-2]}
  - {trace: 03ae37e407f62be59e727acef004452b, time: '2026-03-09T23:42:00.000Z', reviewers: [qa-1]}
  - {trace: 23a63459455a087530ce300d6be1de29, time: '2026-03-09T22:23:00.000Z', reviewers: [qa-2]}
  - {trace: 4d8ff44d25f194fb56a29140e44ba5d9, time: '2026-03-09T21:21:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 6f483257800b1b5ac747d7e3c557db96, time: '2026-03-09T19:37:00.000Z', reviewers: [qa-1]}
  - {trace: f4eecadf754e9ee58ff4dbe44037f2e9, time: '2026-03-09T18:15:00.000Z', reviewers: [qa-2]}
  - {trace: 935fceef16aed188c9fbe869c420e74c, time: '2026-03-09T16:37:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: eb1bc35c320706e7bcc0beadc03d4b4e, time: '2026-03-09T16:25:00.000Z', reviewers: [qa-1]}
  - {trace: 2c415c9a5fdb261f52fd37ea34d7d284, time: '2026-03-09T14:01:00.000Z', reviewers: [qa-2]}
  - {trace: 93317d3c1adacb2dc2aaa42f9da09f0c, time: '2026-03-09T13:46:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 4d65111d3e8d73e8e79c9a9f98a211a2, time: '2026-03-09T11:59:00.000Z', reviewers: [qa-1]}
  - {trace: 1270c1803c0218f0b75032e6ede019a2, time: '2026-03-09T07:43:00.000Z', reviewers: [qa-2]}
  - {trace: 7322cd23662bb95cb0cbd8f5b40e8be1, time: '2026-03-09T06:48:00.000Z', reviewers: [qa-1]}
  - {trace: 5136ebf905b00be4639bae2ad031f745, time: '2026-03-09T05:56:00.000Z', reviewers: [qa-1, qa-2]}
  - {trace: 7d780bce3d0311c5d4e8ea7c24904142, time: '2026-03-09T04:32:00.000Z', reviewers: [qa-2]}
