<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:a="{addressing}"
  xmlns:w="http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd" xmlns:rsp="{shell}">
  <s:Header>
    <a:To>{url}</a:To>
    <a:ReplyTo><a:Address s:mustUnderstand="true">{addressing}/role/anonymous</a:Address></a:ReplyTo>
    <a:MessageID>uuid:{id}</a:MessageID>
    <a:Action s:mustUnderstand="true">{action}</a:Action>
    <w:ResourceURI s:mustUnderstand="true">{shell}/cmd</w:ResourceURI>
    <w:MaxEnvelopeSize s:mustUnderstand="true">{largest}</w:MaxEnvelopeSize>
    <w:Locale xml:lang="en-US" s:mustUnderstand="false"/>
    <w:OperationTimeout>PT{seconds}S</w:OperationTimeout>
    {selector}{options}
  </s:Header>
  <s:Body>{body}</s:Body>
</s:Envelope>
