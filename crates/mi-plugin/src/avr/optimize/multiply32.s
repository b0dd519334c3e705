; r25..r22 * r21..r18 => r25..r22. It changes r0, r26 and r27, and keeps the second factor, as avr-gcc's code expects.
	mul r25, r18
	mov r25, r0
	mul r24, r19
	add r25, r0
	mul r24, r18
	mov r24, r0
	add r25, r1
	mul r23, r20
	add r25, r0
	mul r22, r21
	add r25, r0
	mul r22, r20
	add r24, r0
	adc r25, r1
	mul r23, r19
	add r24, r0
	adc r25, r1
	movw r26, r22
	mul r26, r18
	movw r22, r0
	mul r27, r18
	clr r27
	add r23, r0
	adc r24, r1
	adc r25, r27
	mul r26, r19
	add r23, r0
	adc r24, r1
	adc r25, r27
	clr r1
	ret
